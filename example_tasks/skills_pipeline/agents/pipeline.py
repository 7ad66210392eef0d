"""Three agents in a row. Each is one call to an OpenAI-compatible server, prompted by its skill file."""

import json
import os
import urllib.request
from pathlib import Path

SKILLS = Path(__file__).parent / "skills"


def ask(system, user):
    """The model's answer, and the tokens that it cost."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    request = urllib.request.Request(
        (os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/") + "/chat/completions",
        json.dumps({"model": os.environ["PIPELINE_MODEL"], "messages": messages}).encode(),
        {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}",
        },
    )
    with urllib.request.urlopen(request, timeout=600) as response:
        reply = json.load(response)
    return reply["choices"][0]["message"]["content"] or "", reply["usage"]["total_tokens"]


def run(filing):
    """What the extractor said, the final report, and the tokens of all three agents."""
    figures, first = ask(skill("extractor"), filing)
    notes, second = ask(skill("analyst"), f"{filing}\n\nFigures:\n{figures}")
    report, third = ask(skill("synthesizer"), notes)
    return figures, report, first + second + third


def skill(name):
    return (SKILLS / f"{name}.md").read_text(encoding="utf-8")
