import shutil

import pytest

from support.commands import QUICK, run, wine_rows, write_rows


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """The wines with ids, a quick config, and a model of them."""
    folder = tmp_path_factory.mktemp("made")
    header, *rows = wine_rows()
    write_rows(
        folder / "wine.csv", [["bottle", *header], *([f"w{n}", *r] for n, r in enumerate(rows))]
    )
    (folder / "quick.toml").write_text(QUICK)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run(
            *[
                "fit",
                "wine.csv",
                "--target",
                "cultivar",
                "--id",
                "bottle",
                "--config",
                "quick.toml",
                "--out",
                "model.npz",
            ]
        )
    return folder


@pytest.fixture(autouse=True)
def folder(made, tmp_path, monkeypatch):
    """Each test works in its own copy of those."""
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
