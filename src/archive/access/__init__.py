"""Who may see and change what: accounts with their roles and tokens, sign-ins, and embargoes."""

from archive.access.accounts import TOKEN_PREFIX, Account, Accounts, Role, Token, digest_secret
from archive.access.embargoes import Embargo, Embargoes, hidden_videos
from archive.access.hidden import HiddenVideos
from archive.access.sign_ins import SignIn, SignIns

__all__ = [
    "TOKEN_PREFIX",
    "Account",
    "Accounts",
    "Embargo",
    "Embargoes",
    "HiddenVideos",
    "Role",
    "SignIn",
    "SignIns",
    "Token",
    "digest_secret",
    "hidden_videos",
]
