"""Adding the evidence to verdicts: source and target, marked words, and a heat map."""

from collections.abc import Sequence
from dataclasses import replace

from trope.config import Chat
from trope.data.text import detect_language, normalize_text
from trope.detection import domains
from trope.detection.arrays import Embeddings, select_key_prefix
from trope.detection.description import AdDescriber
from trope.detection.heads.kernel import KernelHead
from trope.detection.heat_map import compute_heat_map
from trope.detection.inputs import DecodedAd
from trope.detection.predictor import Predictor
from trope.detection.record import THRESHOLD, Detection, ExplainedDetection, HeatMap
from trope.detection.text_classifier import TextPrediction, find_metaphorical_words
from trope.errors import TropeError
from trope.models.base_encoder import BaseImageEncoder, ImageTrace
from trope.reading.words import extract_content_words
from trope.records import Failure


class Explainer:
    """Explains the verdicts of a `Predictor` whose head supports that."""

    def __init__(self, predictor: Predictor, vision: Chat | None) -> None:
        assert isinstance(predictor.head, KernelHead)
        self._predictor = predictor
        self._head = predictor.head
        self._describer = AdDescriber(vision) if vision else None
        self._domain_ranker = domains.DomainRanker(
            predictor.state.metadata.namers, select_key_prefix("domains", predictor.state.tensors)
        )

    def explain_ads(self, ads: Sequence[DecodedAd]) -> list[ExplainedDetection | Failure]:
        """Return each explained verdict, or a `Failure` where the vision model failed."""
        texts = [ad.text for ad in ads]
        text_embeddings = self._predictor.featurizer.encode([None] * len(ads), texts)
        texts_by_row = {row: text for row, text in enumerate(texts) if normalize_text(text)}
        text_predictions = self._predictor.classify_texts(texts_by_row)
        results = []
        for row, ad in enumerate(ads):
            own = {modality: matrix[row : row + 1] for modality, matrix in text_embeddings.items()}
            results.append(self._explain_ad(ad, own, text_predictions.get(row)))
        return self._add_descriptions(ads, results)

    def _explain_ad(
        self, ad: DecodedAd, embeddings: Embeddings, text_prediction: TextPrediction | None
    ) -> ExplainedDetection:
        """`embeddings` lacks the image, whose one forward pass also serves the heat map."""
        trace = self._trace_image(ad)
        if trace:
            embeddings = {"image": trace.embedding[None]} | embeddings
        lone_text_predictions = {0: text_prediction} if text_prediction and not ad.image else {}
        [detection] = self._predictor.predict_encoded_ads([ad], embeddings, lone_text_predictions)
        marked_words: tuple[str, ...] = ()
        if text_prediction and text_prediction.metaphor_probability >= THRESHOLD:
            marked_words = find_metaphorical_words(ad.text, text_prediction)
        sources, targets = self._rank_domains(ad, detection, embeddings, marked_words)
        image_weight = float(self._head.compute_image_weights(embeddings, 1)[0])
        return ExplainedDetection(
            **vars(detection),
            source=next(iter(sources), None),
            target=next(iter(targets), None),
            picture_weight=image_weight,
            words_weight=1 - image_weight,
            source_candidates=sources,
            target_candidates=targets,
            metaphorical_words=marked_words,
            heat_map=self._compute_heat_map(trace, detection, embeddings) if trace else None,
        )

    def _trace_image(self, ad: DecodedAd) -> ImageTrace | None:
        if ad.image is None or "image" not in self._predictor.config.encoders:
            return None
        encoder = self._predictor.featurizer.get_encoder("image")
        assert isinstance(encoder, BaseImageEncoder)
        return encoder.trace_image(ad.image)

    def _rank_domains(
        self, ad: DecodedAd, detection: Detection, embeddings: Embeddings, words: tuple[str, ...]
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        if not detection.metaphor:
            return (), ()
        if ad.image is None and words:
            # The labelled names describe images. A text's own words are the better evidence.
            literal_words = _list_literal_words(ad.text, words)
            return words[: domains.CANDIDATE_COUNT], literal_words[: domains.CANDIDATE_COUNT]
        points = self._head.project(embeddings, 1)
        query = domains.create_queries(self._predictor.config, embeddings, points, [ad.text])
        return self._domain_ranker.rank_domains(query)

    def _compute_heat_map(
        self, trace: ImageTrace, detection: Detection, embeddings: Embeddings
    ) -> HeatMap:
        gradient = self._head.compute_image_gradient(embeddings)
        return compute_heat_map(trace.backpropagate(gradient if detection.metaphor else -gradient))

    def _add_descriptions(
        self, ads: Sequence[DecodedAd], results: list[ExplainedDetection]
    ) -> list[ExplainedDetection | Failure]:
        if not self._describer:
            return list(results)
        described: list[ExplainedDetection | Failure] = []
        for result, output in zip(results, self._describer.describe_ads(ads), strict=True):
            if isinstance(output, TropeError):
                failure = Failure(
                    result.text,
                    str(output),
                    image=result.image,
                    page=result.page,
                    is_model_error=True,
                )
                described.append(failure)
            else:
                fields = {name: " ".join(text.split()) or None for name, text in output.items()}
                described.append(replace(result, **fields))  # type: ignore[arg-type]
        return described


def _list_literal_words(text: str, metaphorical_words: tuple[str, ...]) -> tuple[str, ...]:
    """Return the other content words in order, since the target is usually the subject."""
    for phrase in metaphorical_words:
        text = text.replace(phrase, " ")
    if detect_language(text) == "zh":
        import rjieba

        words = [word for word, part_of_speech in rjieba.tag(text) if "n" in part_of_speech]
    else:
        words = extract_content_words(text)
    return tuple(dict.fromkeys(words))
