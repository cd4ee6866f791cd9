"""A package's repository and release notes, from its metadata."""

import importlib.metadata
import re

from harness.results.format import Links

_URL = re.compile(r"(https?|file)://[\w./:%~+=&?#-]+")
_FORGE = re.compile(
    r"https?://(?:www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/([\w.-]+)/([\w.-]+)"
)
_OF_THE_SOURCE = ("source", "sourcecode", "repository", "code", "github", "gitlab")
_OF_THE_NOTES = ("releasenotes", "changelog", "changes", "whatsnew", "history", "news", "releases")


def links_of(distribution: importlib.metadata.Distribution) -> Links:
    metadata = distribution.metadata
    labelled = [text.partition(",")[::2] for text in metadata.get_all("Project-URL") or ()]
    labelled += [
        (name, url) for name in ("Home-page", "Download-URL") for url in metadata.get_all(name) or ()
    ]
    urls = {
        re.sub(r"\W|_", "", label.lower()): url.strip()
        for label, url in labelled
        if _URL.fullmatch(url.strip())
    }
    stated = [urls[label] for label in _OF_THE_SOURCE if label in urls]
    forges = (x for url in (stated[:1] or urls.values()) if (x := _FORGE.match(url)) and x[2] != "sponsors")
    repository = next((f"https://{x[1]}/{x[2]}/{x[3].removesuffix('.git')}" for x in forges), None)
    usual = f"{repository}/releases" if repository and repository.startswith("https://github.com/") else None
    notes = next((urls[label] for label in _OF_THE_NOTES if label in urls), usual)
    return Links(repository=repository or next(iter(stated), None), release_notes=notes)
