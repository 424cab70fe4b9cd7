"""The checks of `pagebandit doctor`. Each fault comes with what to do about it."""
