import subprocess
import sys


def test_enter_leaves_the_output_of_a_graph_models_process_clean(tmp_path):
    (tmp_path / "params.yaml").write_text("name: shop\n")
    script = "import pipeline.project as p; p.enter(); import pipeline.models.neural.geometric"
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")
