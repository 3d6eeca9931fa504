"""The trial merge: made with git in a scratch repository, for `report` and `sync` alike."""
