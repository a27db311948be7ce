apiVersion: v2
name: greeter
description: A web server with a greeting and a generated password
version: 1.0.0
