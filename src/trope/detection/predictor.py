"""Running a detector's models: the head on its encoders, or the classifier for a text alone."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from trope.data.examples import Example
from trope.data.labels import SENTIMENTS
from trope.detection.arrays import Embeddings, Predictions, select_key_prefix
from trope.detection.features import Featurizer
from trope.detection.heads import get_head_class
from trope.detection.heads.base import Head
from trope.detection.inputs import DecodedAd
from trope.detection.record import THRESHOLD, Detection
from trope.detection.storage import DetectorState
from trope.detection.text_classifier import TextClassifier, TextPrediction
from trope.detection.uncertainty import is_uncertain
from trope.errors import TropeError
from trope.models import hub


class Predictor:
    """A `DetectorState` with its models, on one device."""

    def __init__(self, state: DetectorState, device: str, precision: str) -> None:
        self.state = state
        self.device = device
        self.precision = precision
        self.config = state.metadata.recipe
        self.featurizer = Featurizer(self.config.encoders, self.config.raw_text, device, precision)
        self._text_classifier: TextClassifier | None = None
        self._lock = threading.Lock()
        self._initial_file_states = self._get_file_states()

    @cached_property
    def head(self) -> Head:
        return get_head_class(self.config.method)(self.config, self.state.tensors)

    def get_text_classifier(self) -> TextClassifier | None:
        """Return the classifier for texts without an image, if this detector has one."""
        if not (spec := self.state.metadata.text_classifier):
            return None
        with self._lock:
            if not self._text_classifier:
                tensors = select_key_prefix("text_classifier", self.state.tensors)
                self._text_classifier = TextClassifier(spec, tensors, self.device, self.precision)
            return self._text_classifier

    def classify_texts(self, texts: Mapping[int, str]) -> dict[int, TextPrediction]:
        """Return the text classifier's predictions for `texts`, by row; none if there is none."""
        if not texts or not (classifier := self.get_text_classifier()):
            return {}
        return dict(zip(texts, classifier.predict(list(texts.values())), strict=True))

    def load_encoders(self) -> None:
        """Load the image encoder and the text encoder now."""
        for modality in self.config.encoders:
            self.featurizer.get_encoder(modality).load()

    def has_changed_encoders(self) -> bool:
        """Return whether the files of a local encoder changed since this object was created."""
        return self._get_file_states() != self._initial_file_states

    def get_fingerprint(self) -> str:
        """Return a string that is equal only for predictors that give the same predictions."""
        # A pinned revision is in the digest, and needs no import of torch.
        revisions = [
            self.featurizer.get_encoder(modality).get_revision()
            for modality, spec in self.config.encoders.items()
            if not spec.revision
        ]
        return repr((self.state.compute_digest(), revisions, self.device, self.precision))

    def require_usable_inputs(self, has_image: bool, text: str) -> None:
        """Raise TropeError unless this detector can predict from these inputs."""
        encoders = self.config.encoders
        has_text = bool(self.featurizer.prepare_text(text))
        if not has_image and not has_text:
            raise TropeError("There is no image, and the text has no words. Give one or both.")
        if not has_text and "image" not in encoders:
            raise TropeError("This detector was trained on text alone, and there are no words.")
        requires_image = "text" not in encoders or self.head.requires_image
        if not has_image and "image" in encoders and requires_image:
            raise TropeError("This detector needs an image. Give one, or use another `detector`.")

    def predict_ads(self, ads: Sequence[DecodedAd]) -> list[Detection]:
        """Return the verdict on each of `ads`."""
        if not ads:
            return []
        lone_texts = self._select_lone_texts(ads)
        texts = ["" if row in lone_texts else ad.text for row, ad in enumerate(ads)]
        embeddings = self.featurizer.encode([ad.image for ad in ads], texts)
        return self.predict_encoded_ads(ads, embeddings, self.classify_texts(lone_texts))

    def predict_encoded_ads(
        self,
        ads: Sequence[DecodedAd],
        embeddings: Embeddings,
        lone_text_predictions: Mapping[int, TextPrediction],
    ) -> list[Detection]:
        """Like `predict_ads`, from `embeddings`, and `lone_text_predictions` by row."""
        predictions = self._predict(embeddings, len(ads), lone_text_predictions)
        return [
            self.create_detection(predictions, row, ad.name, ad.page, ad.text, ad.image is not None)
            for row, ad in enumerate(ads)
        ]

    def predict_examples(self, examples: Sequence[Example]) -> Predictions:
        """Predict labelled examples, whose embeddings are cached."""
        lone_texts = self._select_lone_texts(examples)
        head_inputs = [
            replace(example, text=None) if row in lone_texts else example
            for row, example in enumerate(examples)
        ]
        embeddings = self.featurizer.encode_examples(head_inputs)
        if not embeddings and not any(map(self.featurizer.prepare_text, lone_texts.values())):
            modalities = " or ".join(self.config.encoders)
            raise TropeError(
                f"This detector needs {modalities}, and no row has any. Use another `detector`."
            )
        return self._predict(embeddings, len(examples), self.classify_texts(lone_texts))

    def create_detection(
        self,
        predictions: Predictions,
        row: int,
        name: str | None,
        page: int | None,
        text: str,
        has_image: bool,
    ) -> Detection:
        """Return the record of one `row` of `predictions`."""
        metadata = self.state.metadata
        is_lone_text = metadata.text_classifier and not has_image
        margin = metadata.text_uncertainty_margin if is_lone_text else metadata.uncertainty_margin
        probability = float(predictions.metaphor[row])
        sentiment = predictions.sentiment
        return Detection(
            image=name,
            page=page,
            text=text,
            metaphor=probability >= THRESHOLD,
            metaphor_probability=probability,
            uncertain=is_uncertain(probability, margin),
            sentiment=None if sentiment is None else SENTIMENTS[sentiment[row].argmax()],
        )

    def _select_lone_texts(self, ads: Sequence[DecodedAd | Example]) -> dict[int, str]:
        """Return the texts that go to the text classifier, by row."""
        if not self.state.metadata.text_classifier:
            return {}
        return {row: ad.text or "" for row, ad in enumerate(ads) if ad.image is None}

    def _predict(
        self,
        embeddings: Embeddings,
        row_count: int,
        lone_text_predictions: Mapping[int, TextPrediction],
    ) -> Predictions:
        predictions = self.head.predict(embeddings, row_count)
        for row, text_prediction in lone_text_predictions.items():
            assert predictions.sentiment is not None
            predictions.metaphor[row] = text_prediction.metaphor_probability
            predictions.sentiment[row] = text_prediction.sentiment_probabilities
        return predictions

    def _get_file_states(self) -> list[str]:
        return [hub.get_local_state(spec.model) for spec in self.config.encoders.values()]
