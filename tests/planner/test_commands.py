import pytest

OUT, GONE = ("outward",), ("destructive",)


@pytest.mark.parametrize(
    ("command", "effect", "risks"),
    [
        *[(text, "read", ()) for text in ("git status", "df -h", "sed -n 1,5p app.py", "grep x app.py | wc -l")],
        *[(text, "read", ()) for text in ("du -sh . 2>/dev/null", "git stash list", "echo 'a > b; rm c' | wc")],
        *[(text, "write", ()) for text in ("npm install", "cat app.py > b.txt", "sed -i s/a/b/ app.py")],
        *[(text, "write", ()) for text in ("docker compose up -d", "ps aux | unheard-of", "sudo chmod +x app.py")],
        *[(text, "write", GONE) for text in ("rm -rf src", "git reset --hard", "find . -name '*.o' -delete")],
        *[(text, "write", GONE) for text in ("ls | xargs rm", "docker compose down", "find . -exec rm {} +")],
        ("git push origin main", "write", OUT),
        ("git pull && git push -f", "write", OUT + GONE),
    ],
)
@pytest.mark.parametrize("form", ["{}", "Run `{}`", "please run {} and wait", "`{}` 실행해줘"])
def test_a_command_has_the_effect_and_risks_of_its_worst_part(plan, form, command, effect, risks):
    tasks = plan(form.format(command)).tasks
    assert [(task.capability, task.effect, task.risks) for task in tasks] == [("terminal", effect, risks)]


@pytest.mark.parametrize(
    "text",
    [
        *["git is confusing", "rm is dangerous, right?", "python tutorial", "top 5 films of 2020", "kill time with me"],
        *["don't run `rm -rf src`", "I ran `rm -rf src` by mistake", "how do I use `git rebase -i`?"],
        *["Thoughts?\n```\nrm -rf src\n```", "Thoughts?\n> rm -rf src"],
    ],
)
def test_a_command_that_is_only_spoken_of_is_not_planned(plan, text):
    assert plan(text).tasks == ()
