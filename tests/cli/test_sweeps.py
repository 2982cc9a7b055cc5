import csv
import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
import yaml

from torchface.cli import inputs, job
from torchface.cli.command import CONF
from torchface.report import figures

QUICK = ("-m", "save=false", "pictures=false")


@pytest.fixture
def no_figures(monkeypatch):
    for name in ("boxes", "cmc_and_roc", "error_curves", "registered_faces"):
        monkeypatch.setattr(figures, name, lambda *_: {"png": b""})


@pytest.fixture
def evaluated(monkeypatch):
    """The recognisers that jobs evaluate, by class name."""
    names, evaluate = [], job.evaluate
    monkeypatch.setattr(job, "evaluate", lambda *args: names.append(type(args[0]).__name__) or evaluate(*args))
    return names


def results_of(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_2006_study_runs_whole(command, small_orl, capsys):
    small = ("protocol.runs=3", "protocol.slow.runs=2", "protocol.slow.probes_per_person=2", "eye_error=0,0.07")
    options = ("data=orl", f"data.root={small_orl}", "device=cpu", "detector_error=0.047")
    folder = command("train", "experiment=registration2006", *small, *options)
    rows = results_of(folder)
    assert len(rows) == 18
    assert {(row["method"], row["runs"], row["probes"]) for row in rows} >= {
        ("fisherfaces", "3", "20"),
        ("hmm", "2", "8"),
    }
    page, text = (folder / "report.html").read_text(encoding="utf-8"), capsys.readouterr().out
    for phrase in ("Table 1", "MACE is the most sensitive", "robust against the paper", "4.7%, use method="):
        assert phrase in page
        assert phrase in text
    for name in ("misregistered_faces", "error_curves", "boxes", "cmc_roc"):
        assert (folder / f"{name}.png").stat().st_size > 10_000
    assert page.count("src=") == page.count('src="data:image/png') == 4


@pytest.mark.usefixtures("no_figures")
def test_the_2006_study_takes_orl_without_a_root(command):
    folder = command("train", "experiment=registration2006", "-m", "method=eigenfaces", "protocol.runs=1")
    found = [(row["data"], row["template"], float(row["eye_error"])) for row in results_of(folder)]
    assert sorted(found) == [("orl", "face", percent / 100) for percent in range(8)]


def test_the_1997_study_takes_each_set_and_their_union(command, small_orl, tmp_path):
    (tmp_path / "sets").mkdir()
    small_orl.rename(tmp_path / "sets" / "orl")
    own = shutil.copytree(tmp_path / "sets" / "orl", tmp_path / "<b>é", ignore=shutil.ignore_patterns("s4", "[3-9]*"))
    rows = [f"{path.relative_to(own).as_posix()},28,52,62,52" for path in own.glob("*/*")]
    (own / "eyes.csv").write_text("\n".join(["image,left_x,left_y,right_x,right_y", *rows]))
    methods = "method=eigenfaces_1997,elastic_1997"
    folder = command("train", "experiment=zhang1997", "data.root=sets", f"data.folders=[{own}]", methods)
    found = {(row["data"], row["people"], row["probes"], row["template"]) for row in results_of(folder)}
    assert found == {("orl", "4", "36", "frame"), ("<b>é", "3", "6", "face"), ("union", "7", "42", "face")}
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Table 5" in page
    assert "Combining the sets" in page
    assert "&lt;b&gt;é" in page
    assert "<b>" not in page


def test_the_1997_study_runs_its_methods_on_any_data(command, small_orl, monkeypatch):
    build = inputs.build
    monkeypatch.setattr(
        inputs, "build", lambda c, **more: build(c, **more, **({"cycles": 50} if "cycles" in c else {}))
    )
    folder = command("train", "experiment=zhang1997", "data=orl", f"data.root={small_orl}")
    assert [row["status"] for row in results_of(folder)] == ["finished"] * 4
    assert "Eigenfaces bound the nets: ORL" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_1997_study_draws_error_against_light(command, data_root, tmp_path):
    for person in sorted((data_root / "yale_b").iterdir())[:3]:
        shutil.copytree(person, tmp_path / "sets" / "CroppedYale" / person.name)
    folder = command("train", "experiment=zhang1997", "data.root=sets", "member=yale_b", "method=eigenfaces_1997")
    assert (folder / "light_curves.png").is_file()


@pytest.mark.usefixtures("no_figures")
def test_a_failed_job_is_named_and_the_others_go_on(command, small_orl):
    with pytest.raises(SystemExit, match="lighting must be one of"):
        command("train", *QUICK, "method=eigenfaces", f"data.root={small_orl}", "method.lighting=dim,none")
    folder = small_orl.parent / "run0"
    failed, finished = sorted(results_of(folder), key=lambda row: row["status"])
    assert failed["status"].startswith("failed: lighting must be one of")
    assert finished["status"] == "finished"
    assert failed["job"] in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_figures")
def test_a_stopped_sweep_is_reported_and_resumed(command, small_orl, evaluated, monkeypatch):
    options = (*QUICK, f"data.root={small_orl}", "method=eigenfaces,fisherfaces")
    folder, evaluate = small_orl.parent / "sweep", job.evaluate

    def stop_at_the_second(*args):
        if evaluated:
            raise KeyboardInterrupt
        return evaluate(*args)

    with monkeypatch.context() as patch:
        patch.setattr(job, "evaluate", stop_at_the_second)
        with pytest.raises(SystemExit, match="130"):
            command("train", *options, folder=folder)
    partial = results_of(command("report", f"sweep={folder}"))
    assert [row["status"].partition(":")[0] for row in partial] == ["finished", "unfinished"]

    command("train", *options, "method=lbph,fisherfaces,eigenfaces", folder=folder)
    assert evaluated == ["Eigenfaces", "LBPH", "Fisherfaces"]
    assert [row["status"] for row in results_of(folder)] == ["finished"] * 3


@pytest.mark.usefixtures("no_figures")
def test_resuming_redoes_a_job_whose_data_or_files_changed(command, small_orl, evaluated):
    options = (*QUICK, f"data.root={small_orl}", "method=eigenfaces")
    folder = command("train", *options)
    (small_orl / "s1" / "1.pgm").unlink()
    command("train", *options, folder=folder)
    assert results_of(folder)[0]["probes"] == "19"
    next(folder.glob("*/outcomes.npz")).write_bytes(b"PK\x03\x04")
    assert results_of(command("report", f"sweep={folder}"))[0]["status"].startswith("unreadable")
    command("train", *options, folder=folder)
    assert len(evaluated) == 3


@pytest.mark.usefixtures("no_figures")
def test_the_report_measures_a_detector_from_two_eye_files(command, small_orl, tmp_path, capsys):
    sweep = command("train", *QUICK, f"data.root={small_orl}", "method=eigenfaces", "template=face", "eye_error=0,0.07")
    header = "image,left_x,left_y,right_x,right_y\n"
    (tmp_path / "true.csv").write_text(header + "b.png,0,0,50,0\na.png,0,0,100,0\nmissed.png,0,0,9,0\n")
    (tmp_path / "found, é.csv").write_text(header + "a.png,3,4,100,5\nb.png,50,2.5,0,-2.5\n")
    command("report", f"sweep={sweep}", "detected_eyes=found, é.csv", "true_eyes=true.csv")
    assert "eye error of 5%, use method=eigenfaces" in capsys.readouterr().out


@pytest.mark.usefixtures("no_figures")
def test_a_sweep_over_eye_error_has_one_template(command, small_orl):
    folder = command("train", *QUICK, f"data.root={small_orl}", "method=eigenfaces", "eye_error=0,0.04")
    assert [row["template"] for row in results_of(folder)] == ["face", "face"]


def test_a_folder_without_jobs_is_a_mistake(command):
    with pytest.raises(SystemExit, match="found no jobs"):
        command("report", "sweep=.")


def run_script(folder, *options):
    script = [sys.executable, CONF.parent / "scripts" / "train.py", *QUICK, f"hydra.sweep.dir={folder}", *options]
    done = subprocess.run(script, cwd=folder.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("launcher", "library"), [("parallel", "joblib"), ("slurm_local", "submitit")])
def test_a_launcher_runs_two_jobs(launcher, library, small_orl, tmp_path, monkeypatch):
    if not find_spec(f"hydra_plugins.hydra_{library}_launcher"):
        pytest.skip(f"needs torchface[{library}]")
    monkeypatch.setenv("PYTHONPATH", str(CONF.parent))
    options = (f"hydra/launcher={launcher}", f"data.root={small_orl}", "method=eigenfaces,fisherfaces")
    run_script(tmp_path / "sweep", *options)
    found = [(row["method"], row["status"]) for row in results_of(tmp_path / "sweep")]
    assert found == [("eigenfaces", "finished"), ("fisherfaces", "finished")]


def test_the_slurm_config_asks_for_a_gpu(command, capsys):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    command("train", "--cfg", "hydra", "--package", "hydra.launcher", "hydra/launcher=slurm")
    launcher = yaml.safe_load(capsys.readouterr().out)
    assert launcher["_target_"].endswith("SlurmLauncher")
    assert launcher["gpus_per_node"] == 1


@pytest.mark.usefixtures("no_figures")
def test_optuna_minimises_the_error(command, small_orl):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.sampler.seed=0")
    options = ("method=eigenfaces", f"data.root={small_orl}", "protocol.train_per_person=2")
    folder = command("train", *QUICK, *search, *options, "method.components=range(1,6)")
    best = yaml.safe_load((folder / "optimization_results.yaml").read_text())
    errors = [json.loads(path.read_text(encoding="utf-8"))["error"] for path in folder.glob("*/metrics.json")]
    assert len(errors) > 1
    assert best["best_value"] == min(errors)


@pytest.mark.usefixtures("no_figures")
def test_optuna_continues_a_study_in_a_database(command, small_orl):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    import optuna

    storage = f"sqlite:///{small_orl.with_name('o.db')}"
    study = (f"hydra.sweeper.storage='{storage}'", "hydra.sweeper.study_name=s", "hydra.sweeper.n_trials=2")
    options = ("method=eigenfaces", f"data.root={small_orl}", "method.components=range(1,6)")
    for _ in range(2):
        command("train", *QUICK, "hydra/sweeper=optuna", *study, *options)
    assert len(optuna.load_study("s", storage).trials) == 4
