"""Post a summary as JSON that Slack, and what copies its webhooks, accepts."""

import requests

_LIMIT = 3500


def post(url: str, summary: str) -> str | None:
    """Gives the reason if it fails. That never holds the URL, which is a secret."""
    text = summary[:_LIMIT].replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    try:
        response = requests.post(url, json={"text": text, "mrkdwn": False}, timeout=20, allow_redirects=False)
    except requests.RequestException as error:
        return type(error).__name__
    return None if response.status_code < 300 else f"HTTP {response.status_code}"
