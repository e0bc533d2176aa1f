"""The models and the reading that both trope and the baselines are given."""

SIGLIP = "google/siglip2-base-patch16-224"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
GPT2 = "openai-community/gpt2"
READING = {
    "text": "A blanket of snow covered the streets.",
    "grounding": "The snow is pervasive.",
    "scene": "Empty streets under thick snow.",
}
