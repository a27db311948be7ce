greeting: hello
replicas: 1
image: nginx:stable
