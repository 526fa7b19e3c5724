import pytest

from jobs.run_labelling import main
from mmsi.errors import Refusal


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--help"], 0, "such as 70%"),
        ([], 2, "required: VIDEOS"),
        (["videos", "--min-confidence", "70"], 2, "write it as 0.7 or 70%"),
        (["videos", "--task", "other"], 2, "invalid choice"),
    ],
)
def test_help_and_mistaken_options_get_the_usage(capsys, arguments, code, message):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    shown = " ".join("".join(capsys.readouterr()).split())
    assert (ended.value.code, shown.startswith("usage: mmsi label VIDEOS"), message in shown) == (code, True, True)


@pytest.mark.parametrize("content", ["", "scene,participant,voice,image\n"])
def test_references_without_rows_are_refused(tmp_path, content):
    (tmp_path / "references.csv").write_text(content)
    with pytest.raises(Refusal, match=r"references\.csv has no rows"):
        main([str(tmp_path), "--references", str(tmp_path / "references.csv")])
