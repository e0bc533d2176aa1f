"""Which system runs on which splits, for each of the paper's tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from trope.config import Chat
from trope.detection.config import FUSIONS, KERNEL, MBERT, SEMD, DetectorConfig
from trope.detection.heads import get_head_class
from trope.detection.heads.semd import SemdHead
from trope.errors import TropeError
from trope.research.benchmarks.multimm import systems, translation
from trope.research.benchmarks.multimm.partitions import Split
from trope.research.benchmarks.multimm.systems import System, TrainedSystem, create_baseline_config

DEFAULT_SYSTEM = "ours"
SENTIMENT_INPUT_NAMES = {
    "none": "without sentiment",
    "predicted": "with predicted sentiment",
    "oracle": "with oracle sentiment",
}


@dataclass(frozen=True)
class Trial:
    """One system in one column of one table. `splits` is an error if the column cannot run."""

    table: int
    column: str
    name: str
    system: System
    splits: list[Split] | TropeError


@dataclass(frozen=True, kw_only=True)
class ExperimentPlan:
    """The data, and the arguments of `trope.multimm` that choose the systems."""

    splits_by_culture: dict[str, list[Split]]
    text_encoders: Sequence[str]
    image_encoders: Sequence[str]
    pairs: Sequence[str]
    chats: Sequence[Chat]
    vision_chats: Sequence[Chat]
    translators: dict[str, Chat]
    """By the culture that is translated into, "EN" or "CN"."""
    translated_column: str | None
    raw_text: bool
    fine_tune: bool
    device: str
    precision: str

    @property
    def has_images(self) -> bool:
        return all(splits[0].has_images for splits in self.splits_by_culture.values())

    def iter_trials(self, table: int) -> Iterator[Trial]:
        """Yield the trials of Table 2, 3 or 4."""
        columns: dict[str, list[Split] | TropeError] = {**self.splits_by_culture}
        if table == 2:
            compared = self._create_table_2_systems()
        elif table == 3:
            compared = self._create_table_3_systems()
        else:
            compared, columns = self._create_table_4_systems(), self._create_table_4_columns()
        for name, system in compared.items():
            for column, splits in columns.items():
                yield Trial(table, column, name, system, splits)

    def _create_table_2_systems(self) -> dict[str, System]:
        paper_names = systems.TEXT_ENCODERS | systems.IMAGE_ENCODERS | systems.PAIRS
        configs = {model: create_baseline_config(text=model) for model in self.text_encoders}
        configs |= {model: create_baseline_config(image=model) for model in self.image_encoders}
        configs |= {pair: create_baseline_config(*pair.split("+")) for pair in self.pairs}
        compared: dict[str, System] = {"Random": systems.RandomSystem()}
        compared |= self._create_systems({paper_names.get(n, n): c for n, c in configs.items()})
        for chat in self.chats:
            compared[f"{chat.model}, zero-shot"] = systems.ZeroShotSystem(chat, False)
        for chat in self.vision_chats:
            compared[f"{chat.model}, with pictures"] = systems.ZeroShotSystem(chat, True)
        return compared | self._create_multimodal_systems({"SEMD": SEMD, DEFAULT_SYSTEM: KERNEL})

    def _create_table_3_systems(self) -> dict[str, System]:
        configs = {}
        for sentiment_input, suffix in SENTIMENT_INPUT_NAMES.items():
            for fusion in FUSIONS:
                config = replace(SEMD, fusion=fusion, sentiment_input=sentiment_input)
                configs[f"{fusion} {suffix}"] = config
        return self._create_multimodal_systems(configs)

    def _create_table_4_systems(self) -> dict[str, System]:
        baselines = {
            "mBERT": create_baseline_config(MBERT),
            "mBERT-Res": create_baseline_config(MBERT, systems.RESNET),
        }
        multimodal = self._create_multimodal_systems({"SEMD": SEMD, DEFAULT_SYSTEM: KERNEL})
        return self._create_systems(baselines) | multimodal

    def _create_table_4_columns(self) -> dict[str, list[Split] | TropeError]:
        cultures = self.splits_by_culture
        columns = {}
        for own, other in permutations(("EN", "CN")):
            if own in cultures:
                columns[f"{own} translated to {other}"] = self._translate(cultures[own], other)
        for own, other in permutations(cultures, 2):
            pairs = zip(cultures[own], cultures[other], strict=False)
            crossed = [replace(trained, test=tested.test) for trained, tested in pairs]
            columns[f"Trained on {own}, tested on {other}"] = crossed
        return columns

    def _translate(self, splits: list[Split], target: str) -> list[Split] | TropeError:
        try:
            if self.translated_column:
                return translation.read_translations(splits, self.translated_column)
            if target in self.translators:
                return translation.translate_splits(splits, self.translators[target], target)
        except TropeError as error:
            return error
        return TropeError("It needs a translator or a translated column.")

    def _create_multimodal_systems(self, configs: dict[str, DetectorConfig]) -> dict[str, System]:
        """Without images, each also runs on the text, under a name that has no paper figure."""
        text_only = {}
        if not self.has_images:
            for name, config in configs.items():
                text_only[f"{name}, text only"] = systems.remove_image_encoder(config)
        return self._create_systems(configs | text_only)

    def _create_systems(self, configs: dict[str, DetectorConfig]) -> dict[str, System]:
        created: dict[str, System] = {}
        for name, config in configs.items():
            config = replace(config, raw_text=self.raw_text and "text" in config.encoders)
            created[name] = system = TrainedSystem(config, self.device, self.precision)
            if self.fine_tune and get_head_class(config.method) is SemdHead:
                created[f"{name}, fine-tuned"] = replace(system, fine_tune=True)
        return created
