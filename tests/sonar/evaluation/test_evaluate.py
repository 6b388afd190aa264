import pytest

import fathomer
from fathomer import InputError
from fathomer.sonar import evaluate


def test_context_is_reported_apart_and_the_page_explains_its_figures(pairs_file, tmp_path, cli):
    plain = evaluate(pairs_file, part="train")
    run = cli("sonar", "evaluate", pairs_file, "--part", "train", "--context", "--out", tmp_path, "--json")
    assert plain.with_context is None and run.json["auc"] == pytest.approx(plain.model.auc)
    assert run.json["with_context"]["auc"] > plain.model.auc > plain.others["band-pass"].auc + 0.05
    page = (tmp_path / "report.html").read_text()
    assert "better than band-pass" in page and "A separate protocol" in page and "Lower is better" in page


def test_a_users_file_is_replaced_only_on_request(pairs_file, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        evaluate(pairs_file, out=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    evaluate(pairs_file, out=tmp_path, overwrite=True)
    assert "ROC curves" in (tmp_path / "report.html").read_text()


def test_an_option_without_effect_is_refused(pairs_file):
    with pytest.raises(InputError, match="no such option"):
        evaluate(pairs_file, fov_deg=130)
    with pytest.raises(InputError, match="pairs_key"):
        evaluate(pairs_file, pairs_key="x")


@pytest.mark.slow
def test_the_bundled_matcher_on_the_tanks_validation_classes(real):
    result = fathomer.sonar.evaluate(real / "sonar" / "watertank", part="validation", context=True)
    assert result.others["band-pass"].auc == pytest.approx(0.73, abs=0.02)
    assert result.model.auc > 0.88 and result.with_context.auc > 0.92
    assert result.with_context.calibration_error < 0.1
