"""Prints the features of mcp-proto that turn on none of the arguments, from `cargo metadata` on stdin."""

import json
import sys

[features] = [package["features"] for package in json.load(sys.stdin)["packages"] if package["name"] == "mcp-proto"]


def turns_on(feature, other):
    return feature == other or any(turns_on(implied, other) for implied in features.get(feature, []))


print(*(feature for feature in features if not any(turns_on(feature, other) for other in sys.argv[1:])))
