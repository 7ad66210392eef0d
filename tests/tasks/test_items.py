import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import Scripted, load_task, nodes, reply, search

from aide_tree import Experiment
from aide_tree.errors import InputError

SEGMENT = {"goal": "Predict the mask of each image", "eval": "Mean Dice"}
REVERSE = {"goal": "Write each word backwards", "eval": "Share of right letters"}


def scans(count=40, unlabelled=3):
    """Noise, whose mask is where it is bright."""
    rng = np.random.default_rng(0)
    for folder in ("images", "masks", "test"):
        Path("data", folder).mkdir(parents=True)
    for number in range(count + unlabelled):
        image = rng.integers(0, 256, (8, 8), np.uint8)
        Image.fromarray(image).save(f"data/{'images' if number < count else 'test'}/scan{number}.png")
        if number < count:
            Image.fromarray(image > 127).save(f"data/masks/scan{number}.png")


def dice(given='{"image": path}', before="pass"):
    return reply(f"""import numpy as np
from PIL import Image
METRIC = "Dice"
HIGHER_IS_BETTER = True
FIELDS = "A mask is a PNG of the image's size."

def items(data):
    {before}
    paths = sorted(data.rglob("scan*.png"))
    for path in (path for path in paths if path.parent.name != "masks"):
        mask = data / "masks" / path.name
        yield {{"name": path.name, "input": {given}, "answer": {{"mask": mask}} if mask.exists() else None}}

def mark(input, answer, prediction):
    true, said = (np.array(Image.open(one["mask"])) > 0 for one in (answer, prediction))
    return 2 * (true & said).sum() / (true.sum() + said.sum())

def score(marks):
    return np.mean(marks)
""")


def segmenter(threshold=127, path="f\"working/{item['id']}.png\"", after=""):
    return reply(f"""import json, os, numpy as np
from PIL import Image
train, test = ([json.loads(line) for line in open(f"input/{{name}}.jsonl")] for name in ("train", "test"))
print(len(train), len(test), len(os.listdir("input/files")), sorted(test[0]))
with open("working/submission.jsonl", "w") as file:
    for item in test:
        Image.fromarray(np.array(Image.open(item["image"])) > {threshold}).save(f"working/{{item['id']}}.png")
        print(json.dumps({{"id": item["id"], "mask": {path}}}), file=file)
{after}
""")


def words(count):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(list("abcdefgh"), 9)) for _ in range(count)]


def letters(pairs, group="None"):
    return reply(f"""import csv, json
METRIC = "right letters"
HIGHER_IS_BETTER = True
FIELDS = "Both are words."

def items(data):
    for number, (word, answer) in enumerate({pairs}):
        yield {{"name": number, "input": {{"word": word}}, "answer": {{"back": answer}}, "group": {group}}}

def mark(input, answer, prediction):
    if not isinstance(prediction["back"], str):
        raise TypeError(answer)
    return sum(a == b for a, b in zip(answer["back"], prediction["back"])) / len(answer["back"])

def score(marks):
    return sum(marks) / len(marks)
""")


def speller(answer='item["word"][::-1]', after=""):
    return reply(f"""import json
train, test = ([json.loads(line) for line in open(f"input/{{name}}.jsonl")] for name in ("train", "test"))
with open("working/submission.jsonl", "w") as file:
    for item in test:
        print(json.dumps({{"id": item["id"], "back": {answer}}}), file=file)
{after}
""")


PAIRED_FILES = 'zip(*((data / name).read_text().split() for name in ("source.txt", "target.txt")))'


def paired_files(count=60):
    Path("data").mkdir()
    Path("data/source.txt").write_text("\n".join(words(count)))
    Path("data/target.txt").write_text("\n".join(word[::-1] for word in words(count)))


def run(*replies, steps=1, **settings):
    backend = Scripted(*replies)
    return search(backend=backend, steps=steps, agent__search__num_drafts=steps, **settings), backend


def submitted(journal):
    return [json.loads(line) for line in (journal.folder / "submission.jsonl").read_text().splitlines()]


def test_masks_are_held_back_scored_and_predicted_for_the_unlabelled_images():
    scans()
    journal, backend = run(dice(), segmenter(60), segmenter(), steps=2, **SEGMENT)
    poor, good = nodes(journal)
    assert good.value == 1 and 0.7 < poor.value < 0.9 and poor.score.margin > 0
    # Every image, but only the masks of the 32 training items.
    assert good.output.strip() == f"32 11 {43 + 32} ['id', 'image']"
    assert "scan1" not in backend.prompts[-1] and "A mask is a PNG" in backend.prompts[-1]
    assert "def mark" in backend.prompts[-1] and "def items" not in backend.prompts[-1]
    assert [line["name"] for line in submitted(journal)] == ["scan40.png", "scan41.png", "scan42.png"]
    for line in submitted(journal):
        assert line["mask"] == f"submission/mask/{line['name']}"
        mask, image = Image.open(journal.folder / line["mask"]), Image.open(f"data/test/{line['name']}")
        assert (np.array(mask) == (np.array(image) > 127)).all()
    assert "final fit on all" in journal.ending.result.notes[-1]
    assert "def items" in (journal.folder / "scorer.py").read_text()

    backend = Scripted(segmenter(60, after="again = True"))
    resumed = Experiment.resume(journal.folder, backend=backend, quiet=True)
    resumed.run(1)
    assert len(backend.requests) == 1 and nodes(resumed.journal)[-1].score == poor.score


@pytest.mark.parametrize(
    "faults",
    [
        {
            dice(
                '{"image": path, "hint": mask if mask.exists() else path}'
            ): "The input 'hint' is the answer",
            dice('{"image": path, "next": data / "masks" / "scan3.png"}'): "is the input of another item",
            dice('{"all": data / "notes.xml"}', '(data / "notes.xml").read_text()'): "notes.xml may hold",
        },
        {
            dice('{"id": path}'): "not called id",
            dice('{"image": path}', "return"): "It finds 0 items",
            dice('{"image": data / "lost.png"}'): "FileNotFoundError",
        },
    ],
)
def test_a_splitter_that_leaks_or_fails_is_sent_back(faults):
    scans()
    Path("data/notes.xml").write_text("<masks/>")
    journal, backend = run(*faults, dice(), segmenter(), **SEGMENT)
    for problem, prompt in zip(faults.values(), backend.prompts[1:4], strict=True):
        assert problem in prompt.partition("failed a check")[2]
    assert journal.tree.best.value == 1


def test_a_prediction_must_be_a_file_that_the_script_wrote():
    scans()
    others = ['item["image"]', '"working/../" + item["image"]', "None"]
    absolute = segmenter(path="os.path.abspath(f\"working/{item['id']}.png\")")
    journal, _ = run(dice(), *(segmenter(path=path) for path in others), absolute, steps=4, **SEGMENT)
    *refused, accepted = nodes(journal)
    assert all("not a file that was written" in node.error for node in refused) and accepted.value == 1


def test_paired_text_files_have_sealed_items_and_groups_and_errors_that_quote_no_answer():
    paired_files(400)
    apart = 'assert not {item["word"][:2] for item in train} & {item["word"][:2] for item in test}'
    short = speller(after='open("working/submission.jsonl", "w")')
    replies = letters(PAIRED_FILES, "word[:2]"), speller("7"), short, speller(after=apart)
    journal, _ = run(*replies, steps=3, **REVERSE)
    crashed, incomplete, good = nodes(journal)
    assert crashed.error == "The scorer raised TypeError at `raise TypeError(answer)`." and not crashed.output
    assert "one line for each" in incomplete.error
    assert good.value == journal.ending.result.sealed.value == 1
    assert all(line["back"] == words(400)[int(line["name"])][::-1] for line in submitted(journal))


@pytest.mark.parametrize("settings, first", [({}, ['{"metric": null}']), ({"task__scoring": "items"}, [])])
def test_a_table_of_free_text_answers_is_read_as_items(settings, first):
    Path("data").mkdir()
    pd.DataFrame({"word": words(60), "target": [word[::-1] for word in words(60)]}).to_csv(
        "data/a.csv", index=False
    )
    splitter = letters('list(csv.reader(open(data / "a.csv")))[1:]')
    journal, _ = run(*first, splitter, speller(), **REVERSE, **settings)
    assert journal.tree.best.value == 1


def test_bad_input_keeps_its_own_error():
    Path("data").mkdir()
    backend = Scripted(reply('CANNOT = "It holds no answers."\n'))
    with pytest.raises(InputError, match="it holds no files"):
        search(backend=backend, steps=1, **SEGMENT)
    Path("data/train.csv").write_text("a,label\n1,2\n")
    with pytest.raises(InputError, match="has 1 rows"):
        search(backend=backend, steps=1, **SEGMENT)
    assert not backend.requests
    Path("data/train.csv").rename("data/paper.pdf")
    with pytest.raises(InputError, match=r"holds no answers.*no table to learn from"):
        search(backend=backend, steps=1, **SEGMENT)


@pytest.mark.parametrize("metric", ["Mean Dice", "accuracy", None])
def test_with_no_model_images_and_masks_are_not_taken_for_two_classes(metric):
    scans()
    with pytest.raises(InputError, match="pair up by name"):
        Experiment("data", SEGMENT["goal"], metric, quiet=True).run(1)


@pytest.mark.parametrize("classes", [("cat", "dog"), ("mask", "no_mask"), ("fake_images", "real_images")])
def test_classes_whose_files_are_numbered_alike_stay_classes(classes):
    scans()
    for old, new in zip(("images", "masks"), classes, strict=True):
        Path("data", old).rename(f"data/{new}")
    assert set(load_task(goal="Classify the images")[1].classes) == set(classes)
