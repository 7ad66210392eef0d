from support import aide


def row(output, name):
    return " ".join(next(line for line in output.splitlines() if line.startswith(f"  {name}")).split())


def test_it_says_what_is_there_and_what_to_do_and_shows_no_key():
    done = aide("doctor", env={"ANTHROPIC_API_KEY": "dummy-secret"})
    assert done.returncode == 0
    assert row(done.stdout, "anthropic") == "anthropic ok ANTHROPIC_API_KEY set, not tried"
    assert row(done.stdout, "gemini") == "gemini absent Set GEMINI_API_KEY."
    assert "claude-sonnet" in row(done.stdout, "a run uses")
    assert row(done.stdout, "a script") == "a script ok ran"
    assert "dummy-secret" not in done.stdout


def test_what_would_stop_a_run_is_broken():
    done = aide("doctor", "agent.code.model=gpt-6.2-sol", "exec.sandbox=off")
    assert done.returncode == 2
    assert "broken" in row(done.stdout, "a run uses") and "OPENAI_API_KEY" in row(done.stdout, "a run uses")
    assert "unverified" in row(done.stdout, "isolation")
