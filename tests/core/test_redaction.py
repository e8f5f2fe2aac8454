import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_planner.policy.redaction import redact

S = "Zq7xK2mP9v"


@pytest.mark.parametrize(
    "text",
    [
        f"-----BEGIN OPENSSH PRIVATE KEY-----\n{S}\n-----END OPENSSH PRIVATE KEY-----",
        f"-----BEGIN PGP PRIVATE KEY BLOCK-----\n{S}",
        f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{S}",
        f"id AKIA{S.upper()}ABCDEF",
        f"aws_secret_access_key = {S}/{S}",
        f"AIza{S * 3}12345",
        f"ya29.{S * 3}",
        f"https://ghp_{S * 4}@example.com",
        f"github_pat_{S * 5}",
        f"xoxb-12345-{S}",
        f"https://hooks.slack.com/services/T0000/B0000/{S * 2}",
        f"curl -H 'Authorization: Bearer {S}'",
        f"use bearer {S}",
        f"Authorization: Basic {S}==",
        f"API_KEY={S}",
        f"KEY={S}",
        f"export DB_PASSWORD='two {S} words'",
        f"DB_PASSWORD=two {S} words",
        f"SECRET_KEY_BASE: {S}",
        f'{{"clientSecret": "{S}", "port": 1}}',
        f'{{"key": "{S}"}}',
        f"password: correct horse {S}",
        f"- **Password:** {S}",
        f"  token: |\n    {S}\n",
        f'password: str = "{S}"',
        f'config["api_key"] = "{S}"',
        f"run --password={S} --quiet",
        f"https://example.com/?access_token={S}&x=1",
        f"postgres://app:{S}@db/app",
        f"PGPASSWORD={S} psql",
        f"비밀번호: {S}",
        f"API_KEYS={S},{S}",
        f"PRIVATEKEY={S}",
        f"PASS={S}",
        f"PRIMARY_KEY={S}",
        f"CACHE_KEY_SECRET={S}",
        f"define('DB_PASSWORD', '{S}');",
        f"<password>{S}</password>",
        f"ENV API_KEY {S}",
        f"mysql --password {S}",
        f"- name: DB_PASSWORD\n  value: {S}",
        f'{{\\"password\\": \\"{S}\\"}}',
        f'"line\\nghp_{S * 4}"',
        f'secret = os.environ.get("SECRET", "{S}")',
        f"login(password=a,{S})",
        f"토큰은ghp_{S * 4}입니다",
    ],
)
def test_secrets_are_masked(text):
    assert S.lower() not in redact(text).lower()
    assert "[REDACTED]" in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "sorted(rows, key=len)",
        "max_tokens = 4096",
        "primary_key=True",
        "    token = fetch(user, scope)",
        "self.api_key = None",
        "def login(user: str, password: str) -> bool:",
        "token_limit = 8000",
        "self.token = token",
        "    key=lambda row: row[0],",
        "token = fetch(user)  # comment",
        'api_key = os.environ["API_KEY"]',
        '"jsonwebtoken": "^9.0.2",',
        "password: ${DB_PASSWORD}",
        "Key: the budget is fixed",
        "the password is in the safe",
        '{"key": "colour"}',
        "the bearer certificate is valid",
        "Key findings: costs rose",
        "keyboard: qwerty, monkey = 3",
        "if token == other:",
        "PASS: 12 tests",
        'password = ""',
        "The task-force-of-the-committee-on-budget met",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_only_the_value_is_masked():
    assert redact(f'{{"token": "{S}", "port": 80}}\nnext') == '{"token": "[REDACTED]", "port": 80}\nnext'


@given(
    st.lists(st.sampled_from(["token", "KEY", "=", ": ", '"', "'", "\n", " ", "|", "x", "-----BEGIN PRIVATE KEY-----"]))
)
def test_line_numbers_survive(pieces):
    text = "".join(pieces)
    assert redact(text).count("\n") == text.count("\n")
