"""Detects files that hold keys or passwords, by their names and first bytes."""

import re
from pathlib import Path

MAX_BYTES_READ = 64 * 1024
FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", "secrets", ".secrets"}
NAME = re.compile(
    r"""
    id_(rsa|dsa|ecdsa|ed25519).* | .*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfstate)
    | (.*\.)?env(rc)? | \.env\..* | [._]netrc | \.(pgpass|pypirc|npmrc|htpasswd|s3cfg|boto)
    | kubeconfig.* | kaggle\.json | (client_secret|service[-_]?account).*\.json
    | (.*[-_.])? (credentials? | creds | secrets? | passwords? | passwd | token
                  | (api|access|private|secret|ssh|wandb)[-_]?keys?)
      ([-_.](dev|prod|local|old|backup))? (\.(?!png|jpe?g|gif|wav|np[yz]|stl|obj)\w+)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
KEY = re.compile(
    rb"""
    -----BEGIN[A-Z0-9 ]*PRIVATE\ KEY | PuTTY-User-Key-File | \b(AKIA|ASIA)[A-Z0-9]{16}\b
    | \b(gh[pousr]_|github_pat_|glpat-|xox[abp]-|hf_|sk-(proj-|ant-)?|AIza)
      (?=[\w-]*\d)(?=[\w-]*[A-Z])[\w-]{30,}
    """,
    re.VERBOSE,
)
SETTING = re.compile(
    rb"""
    (password | passwd | (api|access|secret|private)[-_]?key | (client|api)[-_]?secret
     | (access|auth|api|refresh|bot|session)[-_]?token
     | ["'](token|secret)(?=["']:\ ?["'][^"']{16}))
    ["']? [ \t]* [:=] [ \t]* (?P<quote>["']?) (?!null|none|false|true|[$<{%]) [^\s"',]{4,}
    | \w://[^\s/:@{$]+:[^\s/@{$]+@
    """,
    re.IGNORECASE | re.VERBOSE,
)
HINTS = (
    b"key passw secret token :// akia asia ghp_ gho_ ghu_ ghs_ ghr_ github glpat xox hf_ sk- aiza"
).split()
"""Every match of KEY or SETTING contains one of these, which are much faster to search for."""


def is_named_as_one(path: Path) -> bool:
    return any(
        NAME.fullmatch(one.name) or one.parent.name in FOLDERS for one in (path, path.resolve())
    )


def is_credential(path: Path, imported: bool = False) -> bool:
    """An `imported` module is needed for training, so its name alone does not exclude it."""
    try:
        with path.open("rb") as file:
            start = file.read(MAX_BYTES_READ)
    except OSError:
        return False
    named = is_named_as_one(path)
    if path.suffix != ".py":
        hinted = b"\0" not in start and any(map(start.lower().__contains__, HINTS))
        return named or (hinted and bool(SETTING.search(start) or KEY.search(start)))
    quoted = any(setting["quote"] for setting in SETTING.finditer(start))
    return bool(KEY.search(start)) or (named and quoted if imported else named or quoted)
