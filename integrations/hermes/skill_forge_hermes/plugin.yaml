manifest_version: 1
name: skill-forge
version: "0.1.0"
description: Keeps a skill only when a replay shows that it helps, and offers the right ones each turn.
