"""The tables compile with pdfLaTeX and booktabs alone, and fit the page."""

import os
import re
import shutil
import subprocess

import pytest

from adjudica.demo import STUDIES, load_demo
from scoring.display.latex import escape_latex

HOSTILE = [
    r"50% & a_b #1 {x} \input ^~ $ [1] -- <|>",
    "Ångström Łódź Việt ąþ αβΩ ά",
    "模型 🙂 Модель",
    "W" * 60 + "/x" * 30,
]


@pytest.fixture
def compile_report(run, tmp_path):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Install texlive-latex-base and texlive-latex-recommended."
        )

    def compile_report(study, *options):
        run("report", study, "--output", tmp_path / "r.html", "--assets", tmp_path, *options)
        tables = [path.read_text(encoding="utf-8") for path in sorted(tmp_path.glob("*.tex"))]
        paper = [r"\documentclass{article}\usepackage{booktabs}\begin{document}", *tables, r"\end{document}"]
        (tmp_path / "paper.tex").write_text("\n".join(paper), encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
        assert done.returncode == 0, done.stdout[-2000:]
        log = (tmp_path / "paper.log").read_text(errors="replace")
        assert not re.findall(r"(?:Overfull \\[hv]box|Float too large|Missing character).*\n.*", log)
        return tables

    return compile_report


@pytest.mark.thorough
@pytest.mark.parametrize("name", STUDIES)
def test_the_demos(compile_report, name):
    load_demo([name])
    tables = compile_report(name)
    assert len(tables) > 5
    assert not re.findall(r".*[\w.]\\allowbreak\{\}[\w.].*", "".join(tables).replace(r"\_", "/"))


@pytest.mark.thorough
def test_hostile_names(compile_report, run, tmp_path):
    labels = ", ".join(f"{{code = 'c{n}', name = '{name}'}}" for n, name in enumerate(HOSTILE))
    rate = f"[[rates]]\nkey = 'rate'\nname = '{HOSTILE[0]}'\ngold = ['c0']\nlabel = ['c1']"
    (book := tmp_path / "book.toml").write_text(
        f"[[fields]]\nkey = 'a_b'\nlabels = [{labels}]\n{rate}", encoding="utf-8"
    )
    lines = [
        f"i{n},{system},c{n % 4},{HOSTILE[0]},x,c{n % 3},c{n % 3},c{(n + index) % 2}"
        for index, system in enumerate(HOSTILE)
        for n in range(12)
    ]
    (data := tmp_path / "data.txt").write_text(
        "\n".join(["item,system,gold,split,response,a,b,m", *lines]), encoding="utf-8"
    )
    run("create", "odd", "--codebook", book)
    run("import", "odd", data, f"--coder={HOSTILE[1]}=a", f"--coder={HOSTILE[3]}=b", f"--mapper={HOSTILE[2]}_%=m")
    tables = compile_report("odd", "--names", "--split", HOSTILE[0])
    assert any(r"\unicodechar{6A21}{模}" in table for table in tables)


@pytest.mark.parametrize(
    ("text", "latex"),
    [("a_b & 5%", r"a\_b \& 5\%"), (r"\input{x}", r"\textbackslash{}input\{x\}"), ("é α--", r"\'{e} $\alpha$-{}-")],
)
def test_text_is_escaped(text, latex):
    assert escape_latex(text) == latex
