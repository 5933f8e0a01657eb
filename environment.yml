# Everything that scripts/run and scripts/test need, without root:
#   conda env create -f environment.yml && conda activate tractate
name: tractate
channels:
  - conda-forge
dependencies:
  - gxx >=16
  - cmake >=4.4
  - ninja
  - ccache
  - libflint >=3
  - gmp
  - mpfr
  - z3-solver
  - libhwy
  - openblas
  - cli11
  - nlohmann_json
  - fmt
  - zlib
  - openssl
  - libpng
  - graphviz
  - curl
  - catch2
  - libboost-devel
  - python >=3.12
