"""Who counts as the operator, by Hermes's own settings and records."""

from types import SimpleNamespace

import pytest
from gateway.config import GatewayConfig, HomeChannel, Platform, PlatformConfig
from gateway.platforms.base import MessageEvent
from gateway.session import SessionSource

from hermes_planner.execution.hermes.gate.sender import allowed_sender
from hermes_planner.execution.installed import internals

HOME, ELSEWHERE = "1", "2"


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(internals, "is_allowed_user", lambda gateway, source: source.user_id != "stranger")

    def send(chat, variables, paired=(), extra=None, platform=Platform.SLACK, **source):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        settings = PlatformConfig(home_channel=HomeChannel(platform, HOME, "Home"), extra=extra or {})
        pairing = SimpleNamespace(list_approved=lambda: [{"platform": "slack", "user_id": user} for user in paired])
        gateway = SimpleNamespace(config=GatewayConfig(platforms={platform: settings}), pairing_store=pairing)
        event = MessageEvent("/planner pause", source=SessionSource(platform, chat, **{"user_id": "me", **source}))
        return allowed_sender((event, gateway), "pause")

    return send


@pytest.mark.parametrize(
    ("chat", "variables", "more", "is_operator"),
    [
        (ELSEWHERE, {"SLACK_ALLOWED_USERS": " me, "}, {}, True),
        (ELSEWHERE, {"GATEWAY_ALLOWED_USERS": "me", "SLACK_ALLOW_ALL_USERS": "false"}, {}, True),
        (ELSEWHERE, {}, {"paired": ["me"]}, True),
        (HOME, {"SLACK_ALLOWED_USERS": "me,you"}, {}, True),
        (ELSEWHERE, {"SLACK_ALLOWED_USERS": "me,you"}, {}, False),
        (ELSEWHERE, {"SLACK_ALLOWED_USERS": "me"}, {"paired": ["you"]}, False),
        (ELSEWHERE, {"SLACK_ALLOWED_USERS": "me"}, {"extra": {"allow_from": ["you"]}}, False),
        (ELSEWHERE, {"SLACK_ALLOWED_USERS": "me", "TELEGRAM_ALLOWED_USERS": "7"}, {}, False),
        (ELSEWHERE, {"SLACK_ALLOWED_USERS": "me", "TELEGRAM_GROUP_ALLOWED_CHATS": "-1"}, {}, False),
        (HOME, {"GATEWAY_ALLOW_ALL_USERS": "true"}, {}, False),
        (HOME, {"SLACK_ALLOWED_USERS": "*"}, {}, False),
        (HOME, {"SLACK_ALLOWED_USERS": "me", "SLACK_ALLOW_ALL_USERS": "1"}, {}, True),
    ],
)
def test_the_operator_is_in_the_home_channel_or_alone(sent, chat, variables, more, is_operator):
    assert sent(chat, variables, **more).is_operator == is_operator


@pytest.mark.parametrize("who", [{"is_bot": True}, {"platform": Platform.WEBHOOK}, {"user_id": "stranger"}])
def test_a_bot_a_webhook_and_a_stranger_are_nobody(sent, who):
    assert sent(HOME, {"GATEWAY_ALLOWED_USERS": "me"}, **who) is None
