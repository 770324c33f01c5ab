# A starting point: copy it and pass it as `config:=`. docs/parameters.md lists every parameter.
/**/canonicalizer:
  ros__parameters:
    preset: default
    labels: ""  # a text file with one label a line; empty for ImageNet's
    synchronous: false  # true for bags
