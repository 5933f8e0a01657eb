#!/bin/sh
# A monotone circuit that no single square can match (Loconte, Mengel and Vergari 2025).
set -e
tractate separate sum --size 2 --certificate sum.json
tractate verify sum.json
