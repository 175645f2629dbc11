#!/bin/sh
# Trains the bundled models: benchmarks/starters.sh FOLDER_OF_63_PEOPLE
set -e
credit="EEG Motor Movement/Imagery Dataset: Schalk et al., IEEE TBME 51(6), 2004. PhysioNet: Goldberger et al., Circulation 101(23), 2000. ODC-By 1.0."
train() {
    out="$(dirname "$0")/../bci_online/decoders/starters/$1.bcimodel"
    shift
    bci-online train "$data" --events left=T1,right=T2 --credit "$credit" --out "$out" "$@"
}
data=$1
train starter --decoder windowed-sp-mdm --channels all --rest
train starter-sp-mdm --channels all
train starter-spd-mani-net --decoder spd-mani-net
