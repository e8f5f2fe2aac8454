import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_planner.policy.secrets.redaction import holds_secret, may_hold_secret, redact

S = "Zq7xK2mP9v"


@pytest.mark.parametrize(
    "text",
    [
        f"-----BEGIN OPENSSH PRIVATE KEY-----\n{S * 6}\n-----END OPENSSH PRIVATE KEY-----",
        f"-----BEGIN PGP PRIVATE KEY BLOCK-----\n{S * 6}",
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
    assert holds_secret(text)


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
    assert not holds_secret(text)


@pytest.mark.parametrize(
    ("path", "text", "holds"),
    [
        ("a.py", "token = token + 1", False),
        ("a.py", 'password = input("Password: ")', False),
        ("a.py", "password = entered", False),
        ("a.py", 'HEADER = "-----BEGIN RSA PRIVATE KEY-----"\n\ndef is_key(text): ...', False),
        ("a.py", 'TOKEN_VARIABLE = "BOT_TOKEN"\nsession_key = "cart"\ntoken = "("', False),
        ("a.py", 'url = f"postgres://{user}:{password}@db"', False),
        ("ci.yml", "permissions:\n  id-token: write\nsecrets: inherit", False),
        ("app.yaml", "require_password: true  # for now", False),
        ("a.py", 'password = "sunflower"', True),
        ("a.py", f"# password: {S}", True),
        ("a.js", f"const apiKey = '{S}'", True),
        ("a.go", 'token := "3f9a1c07b2e4d8aa"', True),
        ("app.ini", "password = sunflower", True),
        ("app.yaml", "password: no-one-knows", True),
    ],
)
def test_code_that_handles_secrets_is_told_from_code_that_holds_one(path, text, holds):
    assert holds_secret(text, path) == holds


@pytest.mark.parametrize(
    "text",
    [
        "The wifi password is sunflower.",
        "Use sunflower as the passphrase",
        "| Site | User | Pass |\n|---|---|---|\n| bank | me | sunflower |",
        "site,user,password\nbank,me,sunflower",
        "site;token\nbank;sunflower",
        "## Router password\n\nsunflower",
        "My PIN for the card is 4821",
        "Door code 4821",
        f"the token for the bot is\n{S}",
        "와이파이 비밀번호는 해바라기",
        "Пароль от роутера — подсолнух",
    ],
)
def test_a_secret_that_is_only_told_keeps_a_passage_from_being_offered_unasked(text):
    assert may_hold_secret(text)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", "Key findings: costs rose. Pin the notice to the board. All tests pass."),
        ("a.md", "The model has a limit of 128000 tokens. Passport renewal is on 3 May."),
        ("a.py", "def login(user, password):\n    return check(user, password)"),
    ],
)
def test_ordinary_text_may_be_offered_unasked(path, text):
    assert not may_hold_secret(text, path)


def test_only_the_value_is_masked():
    assert redact(f'{{"token": "{S}", "port": 80}}\nnext') == '{"token": "[REDACTED]", "port": 80}\nnext'


@given(
    st.lists(st.sampled_from(["token", "KEY", "=", ": ", '"', "'", "\n", " ", "|", "x", "-----BEGIN PRIVATE KEY-----"]))
)
def test_line_numbers_survive(pieces):
    text = "".join(pieces)
    assert redact(text).count("\n") == text.count("\n")


NAMES = [
    "Access token",
    "Admin secret",
    "db_pass",
    "userPassword",
    "dbpassword",
    "client_secret",
    "api_token",
    "SSH key",
]
LABELLED = [
    *[
        "| Site | {} |\n|---|---|\n| bank | sunflower |",
        "site,{},user\nbank,sunflower,me",
        '"site";"{}"\nbank;sunflower',
    ],
    *["site\t{}\nbank\tsunflower", "## {}\n\nsunflower", "## The {} (staging)\n\nsunflower", "**{}**\nsunflower"],
    *["{}\n---\nsunflower", "For now the {} is sunflower.", "- {} - sunflower", "### {} for the old server\nsunflower"],
]


@pytest.mark.parametrize("form", LABELLED)
def test_a_label_is_judged_as_a_name_in_an_assignment_is(form):
    assert [name for name in NAMES if not may_hold_secret(form.format(name), "a.md")] == []
    assert [name for name in ("Monkey", "Sort key", "Passport", "bypass") if may_hold_secret(form.format(name))] == []


@pytest.mark.parametrize(
    "text",
    [
        'def connect():\n    """Log in as root.\n\n    The admin pass is sunflower\n    """',
        "'''Password: ask for sunflower'''",
        "    The password for staging is sunflower.",
    ],
)
def test_a_docstring_is_prose(text):
    assert may_hold_secret(text, "a.py")


@pytest.mark.parametrize(
    "command",
    [
        *["mysql -u root -p{} shop", "mysqldump -h db \\\n  -p'{}' shop", "sshpass -p {} ssh box", "redis-cli -a {}"],
        *["curl -u me:{} localhost", "curl -s localhost --user 'me:{}'", "curl -su me:{} x", "docker login -p {}"],
    ],
)
def test_a_password_on_a_command_line_is_found(command):
    assert holds_secret(command.format("sunflower"), "a.sh")
    assert redact(command.format("sunflower")) == command.format("[REDACTED]")
    assert not holds_secret(command.format("$DB_PASS"), "a.sh")


@pytest.mark.parametrize("text", ["mysql -u root -p shop", "mysql -P3306", "curl -u me localhost", "mkdir -pv a"])
def test_a_command_that_asks_for_its_password_holds_none(text):
    assert not holds_secret(text)


PLACES = [("a.yaml", "password: {}"), ("a.py", 'password = "{}"'), ("a.txt", "postgres://app:{}@db/app")]
REAL = [
    *["Xk9{2mLq7z", "$uperS3cret9", "$ecret99x", "!Tiger2024", "monkey", "turkey-dinner", "supersecret", "%sunny7"],
    *["<3you4ever", "(Tiger2024", "yourmom99", "Maxxx2024", "wait...4it", "Xk9{mLq}7z", "example2024!", "&Tiger2024"],
]
PLACEHOLDERS = [
    *["$DB_PASSWORD", "${DB_PASSWORD}", "$password", "{password}", "{{db.password}}", "%s", "%(password)s", "%PASS%"],
    *["<password>", "[REDACTED]", "****", "xxxx", "...", "your-password-here", "changeme", "CHANGE_ME", "password"],
]


@pytest.mark.parametrize(("path", "form"), PLACES)
def test_only_a_whole_value_is_a_placeholder(path, form):
    assert [value for value in REAL + PLACEHOLDERS if holds_secret(form.format(value), path)] == REAL


def test_a_value_that_names_a_secret_is_a_name_only_in_code():
    assert not holds_secret('password = "db-password"', "a.py")
    assert holds_secret("password: db-password", "a.yaml")
    assert holds_secret("password = @Tiger2024", "a.ini")


@pytest.mark.parametrize(
    "line",
    [
        "POST https://discord.com/api/webhooks/123456789012345678/{}",
        "POST https://api.telegram.org/bot7312345678:AA{}/getUpdates",
        "headers {{'Cookie': 'theme=dark; sessionid={}'}}",
        "Set-Cookie: sid={}; Path=/",
        "Command '['mysqldump', '-uroot', '-p{}', 'prod']' returned non-zero exit status 1.",
    ],
)
def test_secrets_as_programs_log_them(line):
    secret = "k3Jd9Lq0ZxVb2mN8pQrStUvWxYz1aBcD"
    assert holds_secret(line.format(secret)) and secret not in redact(line.format(secret))
