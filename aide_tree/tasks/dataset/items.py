"""Data that is no label table, as the items that a model's splitter finds in it. We hold some back."""

import json
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from aide_tree.errors import InputError, some
from aide_tree.render import clip
from aide_tree.tasks.dataset import written
from aide_tree.tasks.dataset.folder import Listing
from aide_tree.tasks.dataset.inputs import mirror
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.preview import describe_pictures
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.splits import split
from aide_tree.tasks.dataset.written import Failure, Program, Workshop
from aide_tree.tree import Score

MIN_ITEMS = 20
Fields = dict[str, Any]


@dataclass(frozen=True)
class Item:
    name: str
    input: Fields
    answer: Fields | None
    group: object


class Items:
    """The labelled items and then the others. An item's place among them is its id."""

    def __init__(self, shop: Workshop, program: Program, found: Fields, store: Path) -> None:
        self.program, self._shop, self._store = program, shop, store
        self.file_fields: list[str] = found["file_fields"]
        items = [Item(*fields) for fields in found["items"]]
        labelled = [item for item in items if item.answer is not None]
        _check_form(items, labelled)
        self.inputs, self.answers = list(labelled[0].input), list(labelled[0].answer or ())
        self._check_leaks(items, labelled)
        # Shuffled, as a folder that is sorted by answer would give answers away by their id.
        order = np.random.default_rng(shop.config.seed).permutation(len(labelled))
        labelled = [labelled[at] for at in order]
        self.all = labelled + [item for item in items if item.answer is None]
        self.labelled, self.unlabelled = np.split(np.arange(len(items)), [len(labelled)])
        units = [json.dumps(item.input if item.group is None else item.group) for item in labelled]
        question = Question("answer", "id", "", (), "value", (), group="group")
        try:
            self.split = split(pd.DataFrame({"group": units}), question, self.labelled, 1, shop.config.seed)
        except InputError:
            raise Failure("The items fall into too few groups to hold some back.") from None

    @classmethod
    async def find(cls, shop: Workshop, program: Program, data: Path, secret: str) -> "Items":
        store = shop.workspace / "items"
        shutil.rmtree(store, ignore_errors=True)
        found = await shop.call(program, "split", {"data": data}, {"secret": secret}, store)
        return cls(shop, program, found, store)

    async def verify(self) -> str:
        held = self.split.held

        async def score(order: Array, seed: int) -> Score:
            answers = [self.all[at].answer or {} for at in held[order]]
            return await self.score(held, answers, None, seed)

        return await written.verify(self.program, len(held), score)

    async def score(
        self, ids: Array, predictions: Sequence[Fields], working: Path | None, seed: int = 0
    ) -> Score:
        """Raises Failure. `working` holds the predictions' files."""
        asked = [self.all[at] for at in ids]
        threes = [(item.input, item.answer, guess) for item, guess in zip(asked, predictions, strict=True)]
        inputs = {"input": self._store / "input"} if self.file_fields else {}
        inputs |= {"predicted": working} if working else {}
        order = {"items": threes, "file_fields": self.file_fields}
        return await self._shop.score(
            self.program, "items", inputs, order, self.split.blocks[ids], None, seed
        )

    def line(self, at: int, with_answer: bool) -> Fields:
        item = self.all[at]
        return {"id": int(at), **item.input, **(item.answer if with_answer and item.answer else {})}

    def pictures(self, field: str, ids: Array) -> str:
        return describe_pictures(self._store / self.line(at, True)[field] for at in ids)

    def write_view(self, folder: Path, train: Array, asked: Array, copy: bool) -> Path:
        """An `input/` folder, with no file but those that its two lists name."""
        lists = {
            "train": [self.line(at, True) for at in train],
            "test": [self.line(at, False) for at in np.sort(asked)],
        }
        (folder / "input").mkdir(parents=True)
        for name, lines in lists.items():
            (folder / "input" / f"{name}.jsonl").write_text(as_lines(lines))
        named = sorted(set(self._files([*lists["train"], *lists["test"]])))
        mirror({name: self._store / name for name in named}, folder, copy)
        return folder / "input"

    def _files(self, records: Iterable[Fields | None]) -> list[str]:
        return [one[field] for one in records if one for field in self.file_fields if field in one]

    def _check_leaks(self, items: list[Item], labelled: list[Item]) -> None:
        """Files are named by their content, so a copy is found like the file itself."""
        for field in self.answers:
            answers = [(item.answer or {})[field] for item in labelled]
            for known in self.inputs:
                if all(item.input[known] == answer for item, answer in zip(labelled, answers, strict=True)):
                    raise Failure(f"The input {known!r} is the answer {field!r}, which scripts must not see.")
        shown = Counter(self._files(item.input for item in items))
        uses = Counter(self._files(item.answer for item in labelled))
        for item in labelled:
            # An input that needs no change is its own answer, and a blank file is the answer of many.
            for file in self._files([item.answer]):
                if shown[file] > self._files([item.input]).count(file) and uses[file] == 1:
                    raise Failure(f"The answer file of {some([item.name])} is the input of another item.")


def _check_form(items: list[Item], labelled: list[Item]) -> None:
    if len(labelled) < MIN_ITEMS:
        raise Failure(
            f"It finds {len(labelled)} items with an answer; validation needs at least {MIN_ITEMS}."
        )
    if repeated := [name for name, count in Counter(item.name for item in items).items() if count > 1]:
        raise Failure(f"Several items have the names {some(repeated)}.")
    inputs, answers = labelled[0].input.keys(), (labelled[0].answer or {}).keys()
    if not (inputs and answers) or inputs & answers or {"id", "name"} & {*inputs, *answers}:
        raise Failure("The input and the answer each need fields of their own, not called id or name.")
    for item in items:
        if item.input.keys() != inputs or (item.answer is not None and item.answer.keys() != answers):
            raise Failure(f"The items {some([labelled[0].name, item.name])} have different fields.")


def as_lines(records: Iterable[Fields]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def look_paired(files: "pd.Series[str]", folders: "pd.Series[str]", scored_as_classes: bool) -> bool:
    """Whether what looks like a folder for each class is rather inputs beside their answers."""
    stems = files.map(lambda name: PurePosixPath(name).stem)
    keys = stems.map(lambda stem: " ".join(re.findall(r"\d+", stem)) or re.split(r"[_.-]", stem)[0])
    sets = sorted((set(of) for _, of in keys.groupby(folders)), key=len)
    # Classes such as mask and no_mask, or real_images and fake_images, all have the word.
    roles = "images?|imgs?|inputs?", "masks?|labels?|annotations?|targets?|gt|ground.?truth"
    names = folders.drop_duplicates()
    named = any(0 < names.str.fullmatch(rf"(?i)(?:.+[ _-])?(?:{role})").mean() < 1 for role in roles)
    return len(sets[-2] & sets[-1]) >= 0.9 * len(sets[-2]) and (named or not scored_as_classes)


def describe_files(listing: Listing, with_contents: bool) -> str:
    """Unlike a script's author, the splitter's must see the layout at every depth."""
    kinds = defaultdict(list)
    for name in listing:
        path = PurePosixPath(name)
        kinds[re.sub(r"\d+", "0", str(path.parent)), path.suffix].append(name)
    lines = []
    for names in list(kinds.values())[:40]:
        shown = names if len(names) <= 8 else names[:4]
        for name in shown:
            look = _glimpse(listing[name]) if with_contents and (shown is names or name == names[0]) else ""
            lines.append(f"{name} ({listing[name].stat().st_size:,} bytes){look}")
        lines += [f"and {len(names) - 4:,} more like those, the last being {names[-1]}"] * (
            shown is not names
        )
    return clip("\n".join(lines), 12_000)


def _glimpse(path: Path) -> str:
    def first_of_each(value: object, depth: int = 8) -> object:
        if isinstance(value, dict) and depth:
            return {key: first_of_each(value[key], depth - 1) for key in list(value)[:12]}
        if isinstance(value, list) and depth:
            kept = 1 if value and isinstance(value[0], dict) else 4
            return [first_of_each(one, depth - 1) for one in value[:kept]] + ["..."] * (len(value) > kept)
        return str(value)[:80] if isinstance(value, str | dict | list) else value

    if path.suffix.lower() == ".json" and path.stat().st_size < 50_000_000:
        with suppress(ValueError, RecursionError):  # Its answers may begin far down.
            return f", in outline: {json.dumps(first_of_each(json.loads(path.read_bytes())))[:1500]}"
    with path.open("rb") as file:
        start = file.read(400)
    if picture := describe_pictures([path]):
        return f", a picture of {picture}"
    return "" if b"\0" in start else f", which starts {start.decode(errors='replace')!r}"
