apiVersion: v2
name: mongodb
description: One MongoDB server with a persistent volume
version: 1.0.1
appVersion: "8.0"
