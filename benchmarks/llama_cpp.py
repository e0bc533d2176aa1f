"""A SmolLM2 or SmolLM3 model, converted to GGUF and served by llama.cpp on loopback."""

import json
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def convert_to_gguf(name, output_path, quantization="Q8_0"):
    """Convert a model. Its output layer has 8 bits at any `quantization`, as in trope."""
    model = AutoModelForCausalLM.from_pretrained(name)
    writer = gguf.GGUFWriter(output_path, model.config.model_type)
    _add_config(writer, model.config)
    _add_tokenizer(writer, AutoTokenizer.from_pretrained(name))
    _add_weights(writer, model, quantization)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_config(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _add_tokenizer(writer, tokenizer):
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    special_tokens = tokenizer.get_added_vocab()
    token_types = [
        gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL
        for token in tokens
    ]
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[writer.arch])
    writer.add_token_list(tokens)
    writer.add_token_types(token_types)
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def _add_weights(writer, model, quantization):
    config = model.config
    head_size = config.hidden_size // config.num_attention_heads
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().float()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp's RoPE rotates adjacent pairs, and transformers' rotates the two halves.
            halves = weight.unflatten(0, (-1, 2, head_size // 2))
            weight = halves.transpose(1, 2).flatten(0, 2)
        matrix_type = "Q8_0" if "embed_tokens" in name else quantization
        dtype = gguf.GGMLQuantizationType[matrix_type if weight.ndim == 2 else "F32"]
        data = gguf.quantize(weight.numpy(), dtype)
        writer.add_tensor(name_map.get_name(name, [".weight"]), data, raw_dtype=dtype)


@contextmanager
def start_server(model_path, thread_count=2):
    """Run llama-server, and yield its URL once it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads {thread_count} --ctx-size 8192".split()
    command = ["llama-server", "--model", model_path, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_ready(port):
                if server.poll() is not None:
                    raise RuntimeError(f"llama-server exited with status {server.returncode}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False
