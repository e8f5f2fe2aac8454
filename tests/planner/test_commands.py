import pytest

from hermes_planner.planner.intent.shell import conduct

OUT, GONE = ("outward",), ("destructive",)


@pytest.mark.parametrize(
    ("command", "effect", "risks"),
    [
        *[(text, "read", ()) for text in ("git status", "du -sh", "sed -n 1,5p app.py", "grep x app.py | wc -l")],
        *[(text, "read", ()) for text in ("du -sh . 2>/dev/null", "git stash list", "echo 'a > b; rm c' | wc")],
        *[(text, "write", ()) for text in ("npm install", "cat app.py > b.txt", "sed -i s/a/b/ app.py")],
        *[(text, "write", ()) for text in ("docker compose up -d", "ps aux | unheard-of", "sudo chmod +x app.py")],
        *[(text, "write", GONE) for text in ("rm -rf src", "git reset --hard", "find . -name '*.o' -delete")],
        *[(text, "write", GONE) for text in ("ls | xargs rm", "docker compose down", "find . -exec rm {} +")],
        *[(text, "write", OUT) for text in ("git push origin main", "git -C shop push")],
        ("docker compose -f shop.yml down", "write", GONE),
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


HIDDEN_WRITES = [
    *["ls & rm -rf build", "ls\nrm a", "ls\n\\rm a", "ls |& tee a", "cat <(rm a)", 'echo "$(rm a)"', "(ls; rm a)"],
    *["ls >| a", "ls &> a", "ls >& a", "ls 2> a", "ls <> a", "ls > /dev/null.txt", "cat <<E > a\nb\nE", "ls 'a"],
    *["$EDITOR a", "PAGER=./x git log", "git -c core.pager=x log", "./ls", "ls() { rm a; }", "echo ${a:=b}", ""],
    *["sed -n 'w b' a", "sed 's/a/b/e' a", "sed -ni p a", "sed $how a", "sed p {-i,a}", "sort -ro b a", "uniq a b"],
    *["awk '{print > \"b\"}' a", "awk 'BEGIN {system(\"x\")}'", "awk -f x a", "tree -o a", "rg --pre x a"],
    *["git log --output=a", "git reflog expire", "git branch log", "git stash", "git wipe log", "npm version patch"],
    *["git show --outp=x", "git diff --ou x", "git grep --open x", "git grep -nOvi x", "git log --ext", "sort --out=a"],
    *["hostname box", "date 01011200", "find . -fls a", "find . -exec ls {} + -delete", "ls | xargs -0 sed -n p"],
    *["sudo -e ls", "time -o a ls", "nohup ls", "sh -c 'ls; touch a'", "env A=b ls", "sudo " * 500 + "ls"],
    *["git -C 'my status' commit", "git -C status init", "git 'status x'", "git branch '-a -v'", "git -C '' tag a"],
]
LOOKS = [
    *["ls & df", "cd src && git log -3 | head", "LC_ALL=C sort a | uniq -c", "wc -l $(find . -name '*.py') 2>&1"],
    *["for f in *.md; do wc -l $f; done", "[ -f a ] && cat a", "find . -exec grep -l x {} \\;", "sudo df -h"],
    *["awk -F, '$3 > 5 {print $1}' a", "sed 's/a/b/g' a", "git -C src status", "docker image ls", "grep '&' < a"],
    *["find . -print0 | xargs -0 wc -l", "/bin/ls # rm a", "git branch -a", "bash -c 'df -h'", "crontab -l"],
    *["git log --oneline -- a", "git diff --output-indicator-new=x"],
    *["git -C '/srv/my work' status", 'git --git-dir="a b/.git" log', "git -C my\\ work -P diff", "git -C '' status"],
    *["git branch --format='%(refname) %(upstream)'", "git tag -l 'a b*'", "python -m json.tool 'my file.json'"],
    *["docker compose -f 'my shop.yml' ps", "kubectl -n shop get pods", "systemctl --no-pager status nginx"],
]


@pytest.mark.parametrize("command", HIDDEN_WRITES + LOOKS, ids=lambda command: command[:40])
def test_only_a_command_that_is_understood_to_the_end_is_a_read(command):
    assert conduct(command).effect == ("read" if command in LOOKS else "write")


@pytest.mark.parametrize("text", ["run `ls & rm -rf build`", "ls & rm -rf build", "run `ls` and `/bin/rm -rf build`"])
def test_a_deletion_beside_a_look_is_planned_as_one(plan, text):
    assert [task.risks for task in plan(text).tasks if task.effect == "write"] == [GONE]
