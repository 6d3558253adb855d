"""Prints the features of mcp-proto that do not turn on `std`, from `cargo metadata` on stdin."""

import json
import sys

[features] = [package["features"] for package in json.load(sys.stdin)["packages"] if package["name"] == "mcp-proto"]


def needs_std(feature):
    return feature == "std" or any(map(needs_std, features.get(feature, [])))


print(*(feature for feature in features if not needs_std(feature)))
