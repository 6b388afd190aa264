from pathlib import Path

import fathomer


def test_no_script_draws_a_chart_past_the_list_of_buttons():
    scripts = Path(fathomer.__file__).parent.rglob("*.js")
    assert [script.name for script in scripts if "Plotly.newPlot" in script.read_text()] == ["plot.js"]
