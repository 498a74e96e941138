import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import linreg_torch
from linreg_torch import InputError
from linreg_torch.data import sources
from linreg_torch.runs.grid import make_grid

EXACT = {"data.target": "price", "train.solver": "exact"}
QUICK = "data: {synthetic: {rows: 300}}\ntrain: {epochs: 3, batch_size: full}"


def read(path):
    return json.loads(Path(path).read_text())


def test_the_command_survives_divergence_and_scores_only_the_winner(linreg, write, events):
    grid = ["train.lr=0.01,50,0.4", "train.scaling=standard,whiten"]
    done = linreg("sweep", write(QUICK, "my.yaml"), *grid, "--out", "grid")
    record = read("grid/sweep.json")
    members = record["members"]
    assert done.code == 0 and f"Winner:     grid/{record['winner']}" in done.out
    assert [m["settings"]["train.lr"] for m in members] == [0.4, 0.4, 0.01, 0.01, 50, 50]
    assert [m["status"] for m in members[4:]] == ["diverged"] * 2
    scores = [m["metrics"]["validation"]["rmse"] for m in members[:4]]
    assert scores == sorted(scores)
    for member in members:
        folder, has_won = Path("grid", member["folder"]), member["folder"] == record["winner"]
        log = events(folder / "manual")
        assert (read(folder / "result.json")["metrics"]["test"] is not None) == has_won
        assert ("result/test_rmse" in log.Tags()["scalars"]) == has_won
        (content,) = log.PluginTagToContent("hparams").values()
        logged = HParamsPluginData.FromString(content).session_start_info.hparams
        assert logged["train.lr"].number_value == member["settings"]["train.lr"]
        assert logged["train.scaling"].string_value == member["settings"]["train.scaling"]

    assert linreg("train", f"grid/{record['winner']}/config.yaml", "--out", "alone").code == 0
    assert read("alone/result.json") == read(f"grid/{record['winner']}/result.json")
    assert "is a sweep" in linreg("predict", "grid", "x1=1").err


def test_the_ranking_ignores_training_and_test_rows():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 200))
    y = np.r_[a[:140], b[140:160], c[160:]]
    config = {"data.target": "y", "train.solver": "exact", "split.shuffle": False}
    # On the training rows, b and c are noisy copies of a.
    b[:140], c[:140] = a[:140] + random.normal(0, 0.1, (2, 140))
    table = {"a": a, "b": b, "c": c, "y": y}
    done = linreg_torch.sweep(config, "data.features=a,b,c", table=table, out=False)
    assert list(done.winner.coefficients) == ["b"] and done.winner.metrics["test"]["r2"] < 0


def test_members_with_other_features_or_seeds_share_one_reading_and_one_split(homes, monkeypatch):
    homes["year"] = np.where(np.arange(300) % 10, homes["year"], np.nan)
    readings, read_table = [], sources.read_table
    monkeypatch.setattr(sources, "read_table", lambda *a: readings.append(1) or read_table(*a))
    done = linreg_torch.sweep(EXACT, "data.drop=[],[year]", "seed=1,2", table=homes)
    assert len(readings) == 1 and done.winner.dataset.counts["dropped"] == 30
    first, *rest = (next(m.run.dataset.columns("validation"))[1] for m in done.members)
    assert all(np.array_equal(first, other) for other in rest)
    last = done.members[-1]
    again = linreg_torch.train(last.run.folder / "config.yaml", table=homes)
    assert again.metrics["validation"]["rmse"] == last.score and "year" not in again.coefficients


def test_every_member_reads_the_table_as_a_run_alone_does(write):
    rows = [
        f"{'NA' if i % 9 == 0 else i % 7},{'NA' if i % 5 == 0 else 'ab'[i % 2]},{i % 4}"
        for i in range(200)
    ]
    config = {"data": {"path": write("\n".join(["x,kind,y", *rows])), "target": "y"}}
    done = linreg_torch.sweep(config, "model.intercept=true,false", "train.solver=exact")
    for member in done.members:
        alone = linreg_torch.train(member.run.folder / "config.yaml", out=False)
        assert alone.coefficients == member.run.coefficients and "kind=NA" not in alone.coefficients


def test_features_whose_gaps_would_cost_most_rows_are_imputed_and_held_once():
    a, b, y = np.random.default_rng(0).normal(size=(3, 200))
    a[:98], b[102:], y[100] = np.nan, np.nan, np.nan
    table = {"a": a, "b": b, "price": y}
    done = linreg_torch.sweep(EXACT, "data.features=a,b,[a,b]", table=table, out=False)
    assert done.winner and {m.run.dataset.counts["dropped"] for m in done.members} == {1}
    columns = [m.run.dataset.selection.features.get("a") for m in done.members]
    assert len({id(column) for column in columns if column is not None}) == 1


def test_other_rows_with_equal_targets_are_another_contest():
    table = {"x": np.arange(200.0), "price": np.arange(200) % 2}
    done = linreg_torch.sweep(EXACT, "split.test=0.1,0.2", "split.shuffle=false", table=table)
    assert done.winner is None


def test_an_interrupted_sweep_records_what_finished_and_names_no_winner(homes, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("builtins.print", interrupt)
    with pytest.raises(KeyboardInterrupt):
        linreg_torch.sweep(EXACT, "data.features=area,year", table=homes, out="grid", progress=True)
    record = read("grid/sweep.json")
    assert [m["status"] for m in record["members"]] == ["ok", "waiting"] and not record["winner"]


def test_members_on_other_targets_are_ranked_apart(homes):
    done = linreg_torch.sweep(
        EXACT, "data.target=price,area", "model.intercept=false,true", table=homes
    )
    assert done.winner is None and "cannot be compared" in done.summary()
    assert [m.settings["model.intercept"] for m in done.members] == [True, False] * 2
    assert all("test" not in m.run.metrics for m in done.members)


def test_a_line_and_a_net_in_one_grid():
    config = {"data.synthetic": {"rows": 300, "features": 1, "curvature": 1}}
    done = linreg_torch.sweep(config, {"model.hidden": [[], [16]], "train.gradients": "manual"})
    assert done.members[0].settings == {"model.hidden": [16]} and "beats the line" in done.summary()
    assert done.winner.result["baseline"]["metrics"]["test"]["rmse"] > 1.3


def test_without_validation_rows_only_ways_to_descend_are_ranked(root):
    textbook = root / "configs/textbook.yaml"
    done = linreg_torch.sweep(textbook, "train.lr=0.001,0.05", "train.epochs=20", out=False)
    assert "winner on 5 training rows is train.lr=0.05" in done.summary()
    with pytest.raises(InputError, match="Use split.validation=0.2"):
        linreg_torch.sweep(textbook, "model.hidden=[],[8]")


def test_a_corner_that_clashes_is_reported_and_a_sweep_with_no_survivor_fails(linreg, write):
    config = write(QUICK, "my.yaml")
    done = linreg("sweep", config, "train.optimizer=sgd,adamw", "train.weight_decay=0.1")
    assert done.code == 0 and "refused" in done.out and "belongs to AdamW" in done.err
    assert linreg("sweep", config, "train.lr=50,60").code == 1
    assert linreg("sweep", config, "train.weight_decay=0.1,0.2", "--out", "grid").code == 2
    assert linreg("sweep", config, "train.lr=0.1,0.2", "--out", "grid").code == 0


@pytest.mark.parametrize(
    ("argument", "values"),
    [
        ("train.lr=1e-3, 0.1,auto", [0.001, 0.1, "auto"]),
        ("train.lr=[0.1, 0.2]", [0.1, 0.2]),
        ("model.hidden=[],[8],[64,64]", [[], [8], [64, 64]]),
        ("model.hidden=[[8],[16]]", [[8], [16]]),
        ("model.hidden=8,16", [[8], [16]]),
        ("data.features=TV,[TV,Radio],null", [["TV"], ["TV", "Radio"], None]),
        ("train.scaling=none,standard", ["none", "standard"]),
    ],
)
def test_value_lists(argument, values):
    points = make_grid({}, [argument, "data.drop=[a,b]", "data.separator=,", "data.target=rate #2"])
    assert [point.values for point in points] == [{argument.partition("=")[0]: v} for v in values]
    data = points[0].config.data
    assert (data.drop, data.separator, data.target) == (["a", "b"], ",", "rate #2")


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (["train.lr=0.1"], "Nothing is swept"),
        (["train.lr=0.1,fast"], "train.lr is 'fast'"),
        (["train.rl=0.1,0.2"], "unknown key"),
        (["model.hidden=[8],[8,4"], "list of layer widths"),
        (["model.hidden=64,64"], "needs brackets"),
        (["train.lr=1,2", "train.lr=3"], "both swept and given one value"),
        (["model={intercept: true},{intercept: false}", "split.validation=0"], "there are none"),
        (["train.lr=1,2", "train.lr=3,4"], "swept twice"),
        (
            [f"{key}={str(list(range(1, 40)))[1:-1]}" for key in ("seed", "train.lr")],
            "limit is 1,000",
        ),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(linreg, write, tmp_path, grid, message):
    done = linreg("sweep", write(QUICK, "my.yaml"), *grid)
    assert done.code == 2 and message in done.err and not (tmp_path / "runs").exists()


def test_overwrite_replaces_only_the_sweeps_own_files(homes, write):
    def sweep(values, **more):
        return linreg_torch.sweep(EXACT, f"data.features={values}", table=homes, out="grid", **more)

    old = sweep("area,year,town")
    mine = write("notes", old.members[1].run.folder / "notes.txt")
    linreg_torch.fit(homes, "price", out="grid/own")
    with pytest.raises(InputError, match="already holds a sweep"):
        sweep("town,area")
    with pytest.raises(InputError, match="is not a run"):
        linreg_torch.fit(homes, "price", out="grid", overwrite=True)
    in_the_way = linreg_torch.fit(homes, "price", out="grid/2-features=town").folder
    with pytest.raises(InputError, match="in the way"):
        sweep("area,town", overwrite=True)
    shutil.rmtree(in_the_way)
    new = sweep("town,area", overwrite=True)
    kept = {path.parent.name for path in Path("grid").glob("*/result.json")}
    assert kept == {"own", "1-features=town", "2-features=area"} and mine.read_text() == "notes"
    assert list(linreg_torch.load(new.winner.folder).coefficients) == ["area"]


def test_a_value_cannot_become_a_path():
    table = {"../../a b": [1, 2, 3, 4, 6], "c:/\\d": [1, 0, 1, 0, 1], "y": [1, 2, 3, 4, 5]}
    grid = {"data.features": [[name] for name in list(table)[:2]], "split.validation": 0.4}
    done = linreg_torch.sweep(EXACT | {"data.target": "y"}, grid, table=table, out="grid")
    assert {m.run.folder.resolve().parent for m in done.members} == {Path("grid").resolve()}


def test_without_a_winner_the_first_of_each_table_is_checked(homes):
    config = {"data.target": "price", "model.loss": "quantile", "train.solver": "exact"}
    grid = linreg_torch.sweep(config, "model.quantile=0.1,0.9", "model.l2=0,9", table=homes)
    results = [member.run.result for member in grid.members]
    assert [result["checked"] for result in results] == [True, False, True, False]
    assert not any(result["metrics"]["test"] for result in results)
    diverged = linreg_torch.sweep({"data.target": "price"}, "train.lr=30,300", table=homes)
    assert "the stable limit" in diverged.summary()
