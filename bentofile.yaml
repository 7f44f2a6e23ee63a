# The package stage builds from this file, over the champion and just the modules that serve it.
# It adds the packages that only some models need.
service: pipeline.serving.service:Service
include:
  - pipeline/**
  - artifacts/champion/*
  - blocked.txt
envs:
  - {name: BENTOML_DO_NOT_TRACK, value: "true"}
docker:
  base_image: python:3.15-slim
  system_packages: [libgomp1]  # for LightGBM
python:
  lock_packages: false
  packages:
    - charset-normalizer>=3.4
    - fastapi>=0.115
    - httptools>=0.6
    - numpy>=2.2
    - pandas>=3.0,<4
    - pyarrow>=20
    - pydantic>=2.12
    - python-calamine>=0.12
    - rapidfuzz>=3.10
    - safetensors>=0.5
    - scipy>=1.15
    - threadpoolctl>=3.5
    - uvloop>=0.21
