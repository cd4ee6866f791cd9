"""Post a summary as JSON that Slack, and what copies its webhooks, accepts."""

import requests

_LIMIT = 30_000  # Slack takes 40,000 characters, and escaping adds some.


def _fitted(summary: str) -> str:
    """A summary that is too long loses whole lines, but not its last, which says where the report is."""
    if len(summary) <= _LIMIT:
        return summary
    first, last = summary[:_LIMIT].rpartition("\n")[0], summary.splitlines()[-1]
    return f"{first}\n(The rest is in the report.)\n{last}"


def post(url: str, summary: str) -> str | None:
    """Gives the reason if it fails. That never holds the URL, which is a secret."""
    text = _fitted(summary).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    try:
        response = requests.post(url, json={"text": text, "mrkdwn": False}, timeout=20, allow_redirects=False)
    except requests.RequestException as error:
        return type(error).__name__
    return None if response.status_code < 300 else f"HTTP {response.status_code}"
