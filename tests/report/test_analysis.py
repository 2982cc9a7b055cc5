"""The report's conclusions, on made-up jobs whose errors are known."""

from pathlib import Path

import pytest
import torch

from torchface.evaluation import FAR_GRID, Evaluation
from torchface.report import figures, registration
from torchface.report.comparison import light
from torchface.report.page import Section, render_html
from torchface.report.results import Job, Outcome, summarize
from torchface.report.study import find_studies
from torchface.report.tables import Table
from torchface.report.zhang import zhang_blocks


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    for name in ("error_curves", "light_curves"):
        monkeypatch.setattr(figures, name, lambda *_: {})


def made_up(method, wrong, eye_error=0.0, runs=10, probes=100, options=(), **metrics):
    """A job with one probed person, of whose probes the first `wrong`, or those listed, are always misnamed."""
    ranks = torch.ones(runs, probes, dtype=torch.long)
    ranks[:, list(range(wrong) if isinstance(wrong, int) else wrong)] = 2
    columns, rates = torch.arange(probes), torch.zeros(runs, len(FAR_GRID), dtype=torch.float64)
    evaluation = Evaluation(columns.expand(runs, -1), columns, ranks, rates[:, 0], rates)
    outcome = Outcome(evaluation, {"held out": torch.arange(100) < 20}, light_angles=torch.arange(100.0))
    described = {"method": method, "data": "orl", "splits": "same", "experiment": "registration2006", "people": 2}
    described |= {"eye_error": eye_error, "protocol": {"train_per_person": 5}, "config": {}}
    job = Job(Path(), method, list(options), summarize(outcome, 2) | described | metrics)
    job.outcome = outcome
    return job


def tables(blocks):
    return {block.title.partition(":")[0]: block.rows for block in blocks if isinstance(block, Table)}


@pytest.fixture
def papers_findings():
    """Errors at 0 to 7% that bear out the 2006 paper, and a method that beats them all."""
    curves = {
        "eigenfaces": [8, 8, 8, 10, 14, 18, 22, 26],
        "eigenfaces_drop3": [8, 8, 8, 14, 18, 24, 30, 36],
        "fisherfaces": [4, 4, 4, 8, 12, 18, 24, 30],
        "laplacianfaces": [9, 12, 16, 20, 26, 32, 40, 48],
        "mace": [10, 16, 24, 32, 40, 48, 56, 60],
        "ebgm": [6, 6, 6, 6, 7, 12, 16, 20],
        "hmm": [8, 8, 8, 8, 8, 9, 10, 12],
        "robust": [1, 1, 1, 2, 2, 3, 3, 3],
    }
    jobs = [made_up(name, wrong, level / 100) for name, curve in curves.items() for level, wrong in enumerate(curve)]
    return find_studies(jobs)[0]


def test_table_1_is_computed_with_and_without_newcomers(papers_findings):
    found = tables(registration.over_levels(papers_findings))
    assert found["Table 1"] == [
        ["the paper's methods", "[0%, 2%]", "fisherfaces", "4.00"],
        ["the paper's methods", "(2%, 4%]", "ebgm", "6.00 to 7.00"],
        ["the paper's methods", "(4%, 7%]", "hmm", "9.00 to 12.00"],
        ["all methods", "[0%, 7%]", "robust", "1.00 to 3.00"],
    ]
    last = found["robust against the paper's best method"][-1]
    assert last == ["7%", "hmm", "10 x 100", "3.00 / 12.00", "0.25", "10-0", "0.002", "15.00 / 60.00 = 0.25"]


def test_the_papers_own_findings_bear_out_its_claims(papers_findings):
    assert [claim.verdict for claim in registration.claims(papers_findings)] == ["holds"] * 14


@pytest.mark.parametrize(("runs", "verdict"), [(10, "fails"), (3, "undecided")])
def test_a_claim_can_fail_and_needs_enough_runs(runs, verdict):
    (study,) = find_studies([made_up("ebgm", 9, 0.03, runs), made_up("fisherfaces", 5, 0.03, runs)])
    assert [claim[:2] for claim in registration.claims(study)] == [("At 3%, EBGM errs less than Fisherfaces", verdict)]


def test_advice_interpolates_and_never_extrapolates(papers_findings):
    text = registration.advice(papers_findings, 0.047)
    assert "use method=robust and expect 2.70%" in text
    assert "methods is hmm, at 8.70%" in text
    assert "no advice: the sweep measured 0% to 7%" in registration.advice(papers_findings, 0.09)


def test_each_pair_is_judged_on_what_both_scored():
    (study,) = find_studies(
        [
            made_up("eigenfaces", range(10, 60)),  # looks perfect on the slow method's probes
            made_up("fisherfaces", 2),
            made_up("hmm", 3, runs=4, probes=10),
        ]
    )
    assert study.best(0, study.methods) == "fisherfaces"
    assert study.duel(0, "hmm", "fisherfaces")["errors %"] == "30.00 / 20.00"
    assert study.duel(0, "hmm", "fisherfaces")["runs x probes"] == "4 x 10"


def test_table_1_says_which_methods_a_partial_sweep_lacks():
    (study,) = find_studies([made_up("hmm", 1), made_up("mace", 9), made_up("mace", 20, 0.07)])
    assert tables(registration.over_levels(study))["Table 1"][1][1:4] == ["(0%, 7%]", "mace", "hmm"]


def test_jobs_are_named_by_what_varies_and_grouped_by_their_splits():
    def job(drop, seed, *options, **more):
        config = {"method": {"drop": drop}, "seed": seed}
        return made_up("eigenfaces", 1, options=[f"seed={seed}", *options], config=config, splits=seed, **more)

    jobs = [job(0, 1), job(3, 1, "method.drop=3"), job(0, 2, "method.drop=0", runs=30), job(0, 2)]
    first, second = find_studies(jobs)
    assert (first.title, list(first.methods)) == ("ORL seed=1", ["eigenfaces", "eigenfaces method.drop=3"])
    assert second.jobs == {0: {"eigenfaces": jobs[2]}}


def test_whole_frames_and_registered_faces_make_no_single_curve():
    (study,) = find_studies([made_up("hmm", 1, template="frame"), made_up("hmm", 2, 0.04, template="face")])
    assert list(study.methods) == ["hmm template=face", "hmm template=frame"]


def test_after_an_edit_of_a_config_the_later_job_stands():
    later, earlier = (made_up("hmm", 1, finished=day) for day in ("2026-02-01", "2026-01-01"))
    assert find_studies([later, earlier])[0].first is later


def test_studies_have_distinct_titles():
    studies = find_studies([made_up("hmm", 1, splits=images, images=images) for images in (20, 21)])
    assert [study.title for study in studies] == ["ORL, 20 images", "ORL, 21 images"]


def test_the_1997_tables_and_the_bound_on_the_nets():
    wrong = {"eigenfaces_1997": 40, "elastic_1997": 7, "autoassociation_1997": 30}
    found = tables(zhang_blocks(find_studies([made_up(name, count, runs=1) for name, count in wrong.items()])))
    assert found["Table 4"][0] == ["ORL", "2", "100", "60.0", "93.0", "70.0"]
    assert [row[1] for row in found["The paper's claims"]] == ["fails", "holds", "holds"]


def test_errors_are_counted_by_the_angle_of_the_light():
    (study,) = find_studies([made_up("lbph", range(52, 100))])
    errors, counts = light(study, 0)[1].rows
    assert errors[1:] == ["0.00"] * 4 + ["100.00"] * 3
    assert sum(map(int, counts[1:])) == 1000


def test_users_text_stays_text_on_the_page():
    text = '"><b>x'
    page = render_html(text, text, [Section(text, [text, Table(text, [text] * 2, [[text] * 2], text)])])
    assert "<b>" not in page
    assert page.count("&quot;&gt;&lt;b&gt;x") == 12
