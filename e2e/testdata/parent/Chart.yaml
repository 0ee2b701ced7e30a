apiVersion: v2
name: parent
description: An engine's own chart, which includes toolmend's named templates
version: 0.1.0
dependencies:
  - {name: toolmend, version: ">=0.1.0"}
