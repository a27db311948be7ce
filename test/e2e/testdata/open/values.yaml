# The first two values break the render when they are changed, which must not hide the others.
colour: red
dialect: en
greeting: hello
banner:
  enabled: false
  text: welcome
extraObjects: []
