from datetime import UTC, datetime

import pytest

from hermes_planner.execution.jobs.timestamps import Period, depends_on_calendar, without_present

MONDAY, TUESDAY = datetime(2027, 3, 1, 23, 59, 58, tzinfo=UTC), datetime(2027, 4, 13, 9, 5, 7, tzinfo=UTC)


def at(moment, text):
    return without_present(text, Period(moment.timestamp(), moment.timestamp() + 5))


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%a %b %e %H:%M:%S UTC %Y", "%s"],
        *["%a, %d %b %Y %H:%M:%S +0000", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%Y%m%d_%H%M%S", "[%H:%M]", "%s000"],
        *["%A, %B %d, %Y", "%Y年%m月%d日"],
    ],
)
def test_the_time_at_which_an_output_was_made_is_no_news(form):
    first, second = (at(now, f"checked {now.astimezone().strftime(form)}: fine") for now in (MONDAY, TUESDAY))
    assert first is not None and first == second


@pytest.mark.parametrize(
    "text",
    [
        *["last backup 2027-04-12", "last backup 2027-04-13 03:00", "notAfter=Jun  1 12:00:00 2027 GMT", "due 1 May"],
        *["expires 01.06.2027", "heartbeat 1807600000", "db-20270412.sql", "seen at 09:05+03:00", "until Dec 2027"],
        *["db-2027-04.tar", "db_2027_04_12.sql", "report 2027-W14", "pay rent, due 5/1", "dentist: Friday"],
        *["renew in September", "оплатить до 14 мая", "card expires 06/27"],
    ],
)
def test_any_other_time_may_turn_into_an_alert_though_its_text_stays(text):
    assert at(TUESDAY, text) is None


@pytest.mark.parametrize(
    "text", ["10.0.0.12:8080 up", "v1.12.3 ok", "disk 41%", "aa:10:22:33:44:ff", "3 maybe 5", "3/3 up"]
)
def test_other_numbers_stay(text):
    assert at(TUESDAY, text) == text


@pytest.mark.parametrize(
    ("prompt", "depends"),
    [
        ("Check the site. On Mondays, send a summary too.", True),
        ("Tell me about errors, but not after 10pm", True),
        ("Проверь сайт, а по пятницам пришли отчёт", True),
        ("检查服务器，周一发总结", True),
        ("Tell me 3 days before Christmas", True),
        ("Report on the first of the month", True),
        ("Check the disk. On the 1st also send me a summary.", True),
        ("Stay silent unless it is broken, but give me a monthly digest", True),
        ("Mon-Fri, tell me about open tickets", True),
        ("From January on, warn me about the old plan", True),
        ("Remind me of whatever in todo.txt is overdue", True),
        ("1-го числа пришли сводку", True),
        ("Раз в неделю пришли отчёт", True),
        ("每月1号发总结", True),
        ("매월 요약을 보내줘", True),
        ("Check the site and tell me if it is down", False),
        ("Tell me if a request may have failed due to the proxy", False),
    ],
)
def test_a_prompt_that_names_a_day_or_an_hour_depends_on_the_calendar(prompt, depends):
    assert depends_on_calendar(prompt) is depends
