"""An index's page, in each form that servers give it."""

import datetime

import pytest
from local_index import LocalIndex

from harness.errors import MachineError
from harness.index import pages
from harness.index.config import IndexConfig, PackageIndex

PAGE = """<html><body><a href="../">Parent</a>
<a href="x/lib-1.0%2Bcpu-py3-none-any.whl#sha256=ab" data-requires-python="&gt;=3.9"
   data-upload-time="2024-05-06T07:08:09Z" data-yanked>lib-1.0+cpu-py3-no..&gt;</a>
<a href="other-2.0.tar.gz">other-2.0.tar.gz</a></body></html>"""


def listed(index):
    return pages.files_of("lib", index, IndexConfig((index,), "first-index"))


def test_an_html_page_gives_all_that_json_would(tmp_path):
    (tmp_path / "links.html").write_text(PAGE)
    found = listed(PackageIndex((tmp_path / "links.html").as_uri(), flat=True))
    assert found == [("lib-1.0+cpu-py3-none-any.whl", datetime.date(2024, 5, 6), True, ">=3.9", "ab")]


def test_broken_json_is_the_indexs_fault():
    with LocalIndex() as served:
        served.publish("lib", "1.0", yanked=True)
        (found,) = listed(PackageIndex(served.url))
        assert found[:3] == ("lib-1.0-py3-none-any.whl", datetime.date(2024, 1, 1), True)
        del served.packages["lib"][0]["filename"]
        with pytest.raises(MachineError, match="answers with a broken page"):
            listed(PackageIndex(served.url))


def test_an_odd_value_does_not_refuse_a_page(tmp_path):
    (tmp_path / "links.html").write_text(PAGE.replace("2024-05-06T07:08:09Z", "yesterday"))
    assert [x.day for x in listed(PackageIndex((tmp_path / "links.html").as_uri(), flat=True))] == [None]
    with LocalIndex() as served:
        served.publish("lib", "1.0")
        served.packages["lib"][0] |= {"provenance": "../provenance", "hashes": {"sha256": None}}
        assert [x.name for x in listed(PackageIndex(served.url))] == ["lib-1.0-py3-none-any.whl"]
