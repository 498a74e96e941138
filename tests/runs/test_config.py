import re
from itertools import pairwise

import pytest
import torch

import linreg_torch
from linreg_torch import InputError
from linreg_torch.runs.config import Config, load_config
from linreg_torch.settings import dotted_fields


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "seed: 1\ntrain:\n  epoch: 3",
            "line 3: unknown key 'train.epoch'. Did you mean 'train.epochs'",
        ),
        ("\nlr: 0.1", "line 2: unknown key 'lr'. Did you mean 'train.lr'"),
        ("train:\n  learning_rate: 1", "line 2: .* Did you mean 'train.lr'"),
        ("trian:\n  lr: 1", "line 1: unknown key 'trian'. Did you mean 'train'"),
        ("split:\n  zzz: 1", "line 2: .* The keys here are split.validation"),
        ("train:\n  optimizer: adan", "line 2: train.optimizer is 'adan'.* Did you mean 'adam'"),
        ("train:\n\n  lr: -1", "line 3: train.lr is -1. It must be a number above 0"),
        ("train:\n  lr: .nan", "line 2: train.lr is nan"),
        ("train:\n  lr: true", "line 2: train.lr is true"),
        ("train:\n  epochs: 2.5", "line 2: train.epochs is 2.5. It must be a whole number"),
        ("split:\n  test: 20", "line 2: split.test is 20. It must be a share"),
        ("data:\n  synthetic:\n    row: 5", "line 3: .* Did you mean 'data.synthetic.rows'"),
        ("data: table.csv", "line 1: data is 'table.csv'. It must be a section"),
        ("train:\n  lr: 1\n  lr: 2", 'line 3: found duplicate key "lr"'),
        ("train:\n  lr: [1\n  epochs: 2", "line 3: this is not valid YAML"),
        ("seed: !!python/object/apply:os.getpid []", "line 1: this is not valid YAML"),
    ],
)
def test_an_error_gives_file_line_key_and_suggestion(write, text, message):
    with pytest.raises(InputError, match=f"my.yaml, {message}"):
        load_config(write(text, "my.yaml"))


def test_a_bad_override_is_blamed_not_the_file(write):
    path = write("train:\n  lr: 1", "my.yaml")
    with pytest.raises(InputError, match="^override 'train.lr=fast': train.lr is 'fast'"):
        load_config(path, ["train.lr=fast"])
    with pytest.raises(InputError, match="Write key=value"):
        load_config(path, ["train.lr"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_configs_as_editors_save_them(write, encoding):
    text = (
        "data:\r\n\ttarget: Größe\r\nsplit:\r\n\tshuffle: no\r\nmodel:\r\ntrain:\r\n\tlr: 1e-3\r\n"
    )
    config = load_config(write(text.encode(encoding), "my.yaml"))
    assert (config.data.target, config.split.shuffle, config.train.lr) == ("Größe", False, 0.001)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("train.lr=1e-3", 0.001),
        ("train.epochs=1e3", 1000),
        ("train.epochs='20'", 20),
        ("train.scaling=None", "none"),
        ("data.features=TV,Radio", ["TV", "Radio"]),
        ("data.features=[TV, 'a, b', 2020]", ["TV", "a, b", "2020"]),
        ("data.features=null", None),
        ("data.target=rate #2", "rate #2"),
        ("data.na_values=-200", ["-200"]),
        ("data.drop_lines=3,5", [3, 5]),
        ("data.separator=|", "|"),
        ("data.separator=tab", "\t"),
    ],
)
def test_override_values(override, expected):
    section, key = override.partition("=")[0].split(".")
    assert load_config({}, [override]).model_dump()[section][key] == expected


def test_paths_are_relative_to_the_file_or_to_the_shell_in_an_override(write, tmp_path):
    path = write("data:\n  path: rows.csv", "project/my.yaml")
    assert load_config(path).data.path == str(tmp_path / "project/rows.csv")
    assert load_config(path, ["data.path=rows.csv"]).data.path == str(tmp_path / "rows.csv")


def test_a_source_in_an_override_replaces_the_files():
    data = load_config({"data": {"builtin": "exam"}}, ["data.synthetic.rows=9"]).data
    assert (data.builtin, data.synthetic.rows) == (None, 9)


def test_tabs_beside_spaces_hard_spaces_and_torch_objects(write):
    path = write("train:\n  lr:\u00a00.5\n\tepochs: 3\n", "my.yaml")
    config = load_config(path, [{"device": torch.device("cpu"), "dtype": torch.float64}])
    assert (config.train.lr, config.train.epochs, config.dtype) == (0.5, 3, "float64")


def test_written_config_reads_back_equal(write):
    data = {"target": "no", "features": ["a, b", "1e3", "ü: #"], "separator": "\t"}
    config = load_config({"data": data, "train.lr": 1e-7})
    assert load_config(write(config.to_yaml(), "again.yaml")) == config


def test_starter_holds_only_defaults(root):
    starter = load_config(root / "linreg_torch/runs/starter.yaml")
    assert starter == load_config({"data.builtin": "diabetes"})


def test_reference_lists_every_key_with_its_default(root):
    text = (root / "docs/config.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"^\| `([a-z0-9_.]+)` \| `([^`]*)` \|", text, re.MULTILINE))
    fields = {key: field for key, field in dotted_fields(Config) if not field.default_factory}
    assert documented.keys() == fields.keys()
    for key, shown in documented.items():
        value = load_config({}, [f"{key}={shown}"])
        for part in key.split("."):
            value = getattr(value, part)
        assert value == fields[key].default, key


@pytest.mark.parametrize(
    "content",
    [
        "seed: " + "[" * 5000,
        "a: &a [x, x, x, x, x, x, x, x]\n"
        + "".join(f"{b}: &{b} [{', '.join([f'*{a}'] * 8)}]\n" for a, b in pairwise("abcdefghijk")),
        "data: &loop {features: [*loop]}",
        "# padding\n" * 200_000,
    ],
    ids=["deep", "aliases", "endless", "long"],
)
def test_a_config_past_a_limit_is_refused(write, content):
    with pytest.raises(InputError, match="past .* limit of"):
        load_config(write(content, "big.yaml"))


def test_a_config_may_be_copied_with_its_fence_and_may_use_aliases(write):
    text = "```yaml\ndata:\n  features: &used [a, b]\nterms:\n  log: *used\n```\n"
    assert load_config(write(text, "copied.yaml")).terms.log == ["a", "b"]


def test_tabs_between_words_are_spaces(write):
    config = load_config(write("train:\t\n\tlr:\t1e-3\t# small\nseed: 2\t\n", "tabs.yaml"))
    assert (config.train.lr, config.seed) == (0.001, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("train.lr: 0.5\ntrain:\n  lr: 0.1\n", "line 3: train.lr is set twice"),
        ("seed: !!bool maybe", "not valid YAML"),
        ("? " + "a." * 60_000 + "\n: 1", "unknown key"),
    ],
    ids=["twice", "tag", "long key"],
)
def test_odd_yaml_gets_a_message(write, content, message):
    with pytest.raises(InputError, match=message):
        load_config(write(content, "odd.yaml"))


def test_the_exact_solver_never_opens_a_gradient_s_file(homes):
    assert linreg_torch.fit(homes, "price", "train.gradient_fn=absent.py:grad").status == "ok"
