"""The JSON format. It is defined one level up, since `report` and `sync` embed it."""

from forksync.render.json import render as render
