"""uv's configuration is found and read as uv does it."""

import os

import pytest

from harness.index import config


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    for folder in ("project/inner", "user/uv", "system/uv"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.chdir(tmp_path / "project" / "inner")
    return tmp_path / "project"


def test_the_search_passes_a_pyproject_without_uvs_table_and_paths_start_at_the_file(project):
    (project / "inner" / "pyproject.toml").write_text("[project]\nname = 'inner'")
    (project / "pyproject.toml").write_text("[[tool.uv.index]]\nurl = 'wheels'\nformat = 'flat'")
    assert config.discover().sources[:-1] == (config.PackageIndex((project / "wheels").as_uri(), flat=True),)
    (project / "inner" / "pyproject.toml").write_text("[tool.uv]")
    assert config.discover().files_never_change


def test_lists_are_joined_and_the_pip_table_wins(project):
    for number, folder in enumerate((project, project.parent / "user/uv", project.parent / "system/uv")):
        strategy = "index-strategy = 'unsafe-first-match'" if number == 1 else ""
        text = (
            f"index-strategy = 'first-index'\n[pip]\nextra-index-url = ['https://{number}.test']\n{strategy}"
        )
        (folder / "uv.toml").write_text(text)
    found = config.discover()
    assert [x.url for x in found.sources[:-1]] == ["https://0.test", "https://1.test", "https://2.test"]
    assert (found.for_uv()[0]["index-strategy"], found.merged) == ("unsafe-first-match", True)


def test_a_variable_can_name_an_index_and_credentials_stay_out_of_uvs_file(project, monkeypatch):
    (project / "uv.toml").write_text("[[index]]\nname = 'our-own'\nurl = 'https://own.test'")
    monkeypatch.setenv("UV_DEFAULT_INDEX", "our-own")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "p@ss/word")
    settings, variables = config.discover().for_uv()
    assert [(x["url"], x["default"]) for x in settings["index"]] == [("https://own.test", True)]
    assert variables["UV_INDEX_INDEX0_PASSWORD"] == "p@ss/word"
