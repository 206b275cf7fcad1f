"""Exchanging revisions with a team server, or with the person's other machines through a folder.

Revisions have random ids and every replica orders them alike, so they may arrive in any order and
any number of times. A round that is cut short at any point is simply run again.
"""
