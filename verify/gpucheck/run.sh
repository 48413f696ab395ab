#!/usr/bin/env bash
# Checks lmx on a GPU within 8 minutes, going on after a failure.
#
#   run.sh [DEVICE [STAGE...]]
#
# DEVICE is cuda (the default) or cuda:N; sim rehearses on the simulator, with smaller work and longer limits.
# The report goes to $OUT, or else to the working folder. $TMPDIR needs 17 GB free. $PYTHON names the interpreter.
# The exit status is 0 if nothing failed, 1 if something did, and 2 for a wrong call.
set -uo pipefail

# Each stage with its limit in seconds. With the queries of the card, and the grace for each stage to end, they come to under 480.
stages=(kernels:75 models:70 experiment:40 memcheck:40 racecheck:45 weights:45 bench:40 pytorch:90)
grace=2
skipped=77 # the status of a stage that could not be tried; its last line says why

stage_kernels() { for_each_dtype ./gpucheck kernels -device "$device" -classes "$classes"; }

stage_models() {
	local model dtype
	for dtype in f32 bf16; do
		for model in models/*/; do
			echo "--model ${model%/} --dtype $dtype"
		done
		for model in int8/*.safetensors; do
			echo "--model models/$(basename "$model" .safetensors) --dtype $dtype --weights int8 --reference $model"
		done
	done | xargs -L 1 -P "$jobs" bash -c 'verify_model "$@"' verify_model
}

verify_model() {
	local output name="$2, $4${6:+, $6}"
	if output=$("$lmx" verify "$@" --device "$device" 2>&1) && [[ $output =~ kernel\ launches:\ [1-9][0-9]* ]]; then
		echo "$name: passed; ${BASH_REMATCH[0]}"
	else
		printf 'FAILED %s:\n%s\n' "$name" "$output"
		return 1
	fi
}

# In f32 the device must agree with the CPU. In bf16, where samples may part from the CPU's, it must repeat itself exactly.
stage_experiment() {
	local table step run status=0
	apply cpu cpu f32 && apply f32 "$device" f32 && apply bf16 "$device" bf16 && apply again "$device" bf16 || return 1
	for table in $(cd "$work/cpu" && find . -name '*.parquet' | sort); do
		step=$(basename "$table" .parquet)
		[[ $step != *@* ]] || step="${step%@*}[\"${step#*@}\"]" # the file of one instance of a for_each
		for run in cpu f32; do
			"$lmx" show "$work/$run" "$step" --format jsonl >"$work/$run.jsonl" || status=1
		done
		printf '%s: ' "$step"
		./gpucheck agree "$work/cpu.jsonl" "$work/f32.jsonl" || status=1
		cmp "$work/bf16/$table" "$work/again/$table" || status=1
	done
	[[ -n ${step-} ]] || { echo 'the experiment wrote no table'; return 1; }
	./gpucheck agree "$work/cpu/outputs.json" "$work/f32/outputs.json" || status=1
	return $status
}

# apply NAME DEVICE DTYPE has a cache of its own, so that nothing is taken from another run.
apply() {
	local size=(--var limit=40)
	[[ $device != sim ]] || size=(--var limit=12 --var shots=1 --var samples=3 --var max_tokens=3 --var instruction= --var 'template=%.8s')
	"$lmx" apply experiments/sep.hcl --var model=models/llama --var judge=models/deberta-v3 "${size[@]}" \
		--device "$2" --dtype "$3" --out "$work/$1" --cache "$work/$1.cache"
}

stage_memcheck() { sanitize memcheck; }
stage_racecheck() { sanitize racecheck; }

sanitize() {
	[[ $device != sim ]] || skip 'compute-sanitizer needs a real GPU'
	command -v compute-sanitizer >/dev/null || skip 'compute-sanitizer is not installed'
	for_each_dtype compute-sanitizer --tool "$1" --error-exitcode 1 --print-limit 20 \
		./gpucheck kernels -device "$device" -classes tiny,normal -runs 1 | tee "$work/sanitizer"
	local status=$?
	! grep -q 'Device not supported' "$work/sanitizer" || skip 'compute-sanitizer does not support this device'
	return $status
}

stage_weights() { ./gpucheck weights -shape "$shape" "$work/llama" && touch "$work/llama/complete"; }

stage_bench() {
	need_weights
	"$lmx" bench --model "$work/llama" --device "$device" --rounds "$rounds" --json &&
		"$lmx" bench --model "$work/llama" --device "$device" --rounds "$rounds" --json --weights int8 --only prefill,decode,batch
}

stage_pytorch() {
	need_weights
	"$python" -c 'import sys; from importlib.util import find_spec; sys.exit(not (find_spec("torch") and find_spec("transformers")))' ||
		skip "$python is missing, or lacks torch or transformers"
	./gpucheck matmul -device "$device" -shape "$shape" >"$work/products" &&
		"$python" time_matmul.py --device "$device" <"$work/products" &&
		"$python" time_peers.py --lmx "$lmx" --model "$work/llama" --device "$device" --dtype bfloat16 --rounds "$((rounds > 1 ? 2 : 1))"
}

need_weights() { [[ -e $work/llama/complete ]] || skip 'the weights stage did not write its model'; }

skip() {
	echo "$1"
	exit "$skipped"
}

# for_each_dtype COMMAND... runs three at once, and fails if any does.
for_each_dtype() { printf '%s\n' bf16 f16 f32 | xargs -n 1 -P "$jobs" "$@" -dtype 2>&1; }

describe_host() {
	date -u '+lmx gpu-check, %Y-%m-%d %H:%M UTC'
	"$lmx" version
	echo "host: $(uname -srm), $(nproc) cores"
	echo "device: $device"
	if [[ $device == sim ]]; then
		echo 'A rehearsal on the simulator: it says nothing about a GPU, and its timings mean nothing.'
	elif ! timeout -k "$grace" 10 nvidia-smi --query-gpu=index,name,driver_version,memory.total --format=csv; then
		echo 'nvidia-smi could not name the card and driver'
	fi
}

# run_stage NAME SECONDS adds a line to the summary, and the stage's output to the details.
run_stage() {
	local log=$work/$1.log start=$SECONDS limit=$(($2 * patience)) status result note=''
	# timeout ends the stage's whole process group. It runs in the background so that an interrupt is heard.
	timeout -k "$grace" "$limit" bash -uo pipefail -c "stage_$1" </dev/null >"$log" 2>&1 &
	running=$!
	wait "$running"
	status=$? running=''
	case $status in
	0) result=passed ;;
	"$skipped") result=skipped note=$(tail -n 1 "$log") ;;
	*) result=FAILED ;;
	esac
	[[ $result != FAILED ]] || ((SECONDS - start < limit)) || note="stopped at its limit of $limit s"
	printf '%-11s %-8s %4d s  %s\n' "$1" "$result" $((SECONDS - start)) "$note" | tee -a "$work/summary"
	{
		printf '\n== %s ==\n' "$1"
		head -c 500000 "$log"
	} >>"$work/details"
}

# The report is rewritten after each stage, so that one that is cut short still leaves it.
write_report() { { cat "$work/host" "$work/summary" && echo "$1" && cat "$work/details"; } >"$report"; }

count() { grep -c "^[a-z]* *$1 " "$work/summary"; }

device=${1:-cuda} wanted=("${@:2}") names=" ${stages[*]%:*} "
[[ $device =~ ^(cuda(:[0-9]+)?|sim)$ ]] || { echo "unknown device '$device'; use cuda, cuda:N or sim" >&2; exit 2; }
for name in "${wanted[@]}"; do
	[[ $names == *" $name "* ]] || { echo "unknown stage '$name'; use any of:$names" >&2; exit 2; }
done

python=${PYTHON:-python3}
[[ $python != */* || $python == /* ]] || python=$PWD/$python
if [[ $device == sim ]]; then
	classes=tiny,normal,same-bits shape=tiny rounds=1 jobs=1 patience=20
else
	classes=tiny,normal,wide,same-bits shape=llama-3.1-8b rounds=3 jobs=6 patience=1
fi

report=$(realpath -m "${OUT:-.}/gpu-check.txt") running=''
mkdir -p "$(dirname "$report")" && : >"$report" && work=$(mktemp -d) && work=$(realpath "$work") || exit 2
trap 'rm -rf "$work"' EXIT
trap '[[ -z $running ]] || { kill "$running"; wait "$running"; }; exit 1' INT TERM
lmx=$work/lmx
cd "$(dirname "$0")" && gzip -dc lmx.gz >"$lmx" && chmod +x "$lmx" || exit 2

# An empty cache of compiled kernels, so that the first stage times a first start. Cards are numbered as nvidia-smi does.
export CUDA_CACHE_PATH=$work/compiled CUDA_DEVICE_ORDER=PCI_BUS_ID HF_HUB_OFFLINE=1 PATH=$PATH:/usr/local/cuda/bin
export device lmx work python classes shape rounds jobs skipped
mapfile -t functions < <(compgen -A function)
export -f "${functions[@]}"

{ describe_host && echo; } 2>&1 | tee "$work/host"
touch "$work/summary" "$work/details"
for stage in "${stages[@]}"; do
	name=${stage%:*}
	write_report "Unfinished: the run ended during $name."
	if ((${#wanted[@]} == 0)) || [[ " ${wanted[*]} " == *" $name "* ]]; then
		run_stage "$name" "${stage#*:}"
	else
		printf '%-11s %-8s %4d s  %s\n' "$name" skipped 0 'not asked for' | tee -a "$work/summary"
	fi
done

verdict="$(count passed) passed, $(count FAILED) failed, $(count skipped) skipped, in $SECONDS s."
write_report "$verdict"
echo "$verdict The report is $report"
[[ $(count FAILED) == 0 ]]
