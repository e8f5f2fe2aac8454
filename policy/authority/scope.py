"""Which paths may be read. Standard library only, because the worker applies it too.

Every path given here is absolute, with its symlinks and `..` resolved.
"""

import re
from dataclasses import dataclass

_CREDENTIAL_FOLDERS = {".aws", ".azure", ".docker", ".git", ".gnupg", ".kube", ".password-store", ".ssh", "mcp-tokens"}
_CREDENTIAL_FILE = re.compile(
    r"""(?: \.env(?!\.(?:example|sample|template|dist)$)(?:[._-].*)? | .*\.env | \.envrc
          | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.git-credentials | \.htpasswd | \.vault-token
          | \.s3cfg | \.dockercfg | kubeconfig | rclone\.conf | id_(?:rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*
          | .*\.(?:pem|key|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfvars|ovpn)
          | \.?credentials | (?:.*[._-])?(?:credentials?|secrets?)\.(?:json|ya?ml|toml|ini|txt|csv)
          | (?:auth|(?:.*[._-])?(?:token|oauth)|client_secret.*|service[_-]?account.*)\.json
        )(?:\.(?:bak|old|orig|backup)[^/]*|~)?""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_SECRET_FOLDERS = "|".join(map(re.escape, sorted(_CREDENTIAL_FOLDERS - {".git"})))
CREDENTIAL_PATH = rf"(?ix:(?:^|/)(?:(?:{_SECRET_FOLDERS})(?:/|$)|(?=[^/]*$){_CREDENTIAL_FILE.pattern}$))"
"""The same names as one pattern for a path, without `.git`, which a command such as `git log` has to read."""
_ENV_FILE = r"\.env(?!\.(?:example|sample|template|dist)$)(?:[._-][^/]*)?$"
PACKAGES = r"(?:.*/)?(?:node_modules|(?:site|dist)-packages)/"
IN_A_PACKAGE = rf"{PACKAGES}(?!(?:.*/)?{_ENV_FILE})"
"""The start of a path in an installed package, whose samples are named like credentials. Its `.env` may be real."""


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def shown(path: str, cwd: str) -> str:
    """A path as plans and briefings spell it: relative inside the session's directory."""
    return (path[len(cwd) :].lstrip("/") or ".") if is_within(path, cwd) else path


def credential_refusal(path: str) -> str | None:
    """Refuses a credential file by its name alone, so that it also works on a link such as `.netrc`."""
    parts = path.split("/")
    is_credential = _CREDENTIAL_FILE.fullmatch(parts[-1]) or any(part.lower() in _CREDENTIAL_FOLDERS for part in parts)
    return "may hold credentials" if is_credential else None


@dataclass(frozen=True)
class Scope:
    roots: tuple[str, ...] = ()
    """What the kernel lets the worker read. The rest are exclusions, which only policy enforces."""
    user_homes: tuple[str, ...] = ()
    hermes_homes: tuple[str, ...] = ()
    workspace: str | None = None
    """The one readable folder of Hermes's home."""
    install_trees: tuple[str, ...] = ()
    vault: str | None = None

    def refusal(self, path: str) -> str | None:
        """Why a file may not be read, or None."""
        return self.exclusion(path) or (None if self.root_of(path) else "outside the roots")

    def search_refusal(self, folder: str) -> str | None:
        """Why a folder may not be searched, or None. A search may start above the roots, and sees only them."""
        return None if self.roots_below(folder) else self.refusal(folder)

    def root_of(self, path: str) -> str | None:
        return next((root for root in self.roots if is_within(path, root)), None)

    def roots_below(self, folder: str) -> list[str]:
        return [root for root in self.roots if root != folder and is_within(root, folder)]

    def exclusion(self, path: str) -> str | None:
        if refusal := credential_refusal(path):
            return refusal
        if self.vault and is_within(path, self.vault):
            return "in the notes vault"
        if any(is_within(path, tree) for tree in self.install_trees):
            return "part of Hermes's installation"
        in_workspace = self.workspace is not None and is_within(path, self.workspace)
        if not in_workspace and any(is_within(path, home) for home in self.hermes_homes):
            return "in Hermes's home"
        for home in self.user_homes:
            # The workspace itself usually lies in ~/.hermes.
            holds_workspace = in_workspace and is_within(self.workspace or "", home)
            if path.startswith(home.rstrip("/") + "/.") and not holds_workspace:
                return "hidden in the user's home"
        return None

    def hides(self, path: str) -> bool:
        """The same as `exclusion`, but quick, for an entry of a folder that is known to be readable."""
        name = path.rpartition("/")[2]
        is_credential = name.lower() in _CREDENTIAL_FOLDERS or _CREDENTIAL_FILE.fullmatch(name) is not None
        return is_credential or path == self.vault or path in self.install_trees

    def is_too_wide(self, folder: str) -> bool:
        """Whether a folder may never be a root as a whole."""
        holds_a_home = any(is_within(home, folder) for home in (*self.hermes_homes, *self.user_homes))
        return holds_a_home or any(is_within(folder, tree) for tree in self.install_trees)
