# The stages of the check. run.sh calls stage_NAME in a shell of its own, with $device, $lmx, $python, $skipped,
# $work for what stages share, and $scratch, an empty folder. With the null driver no value is right, so none is judged.

# Each stage with its limit in seconds.
stages=(kernels:300 models:240 experiment:120 large:180 memcheck:240 racecheck:240 logits:360 bench:360 pytorch:360 compiled-decode:540 compiled-batch:540 compiled-prefill:540)

case $device in
sim) classes=tiny,normal,same-bits shape=tiny rounds=1 jobs=1 torch_device=cpu ;;
null) classes='' shape=llama-3.1-8b rounds=3 jobs=2 torch_device=meta ;;
*) classes='' shape=llama-3.1-8b rounds=3 jobs=6 torch_device=$device ;;
esac

stage_kernels() { for_each_dtype ./gpucheck kernels -device "$device" -classes "$classes"; }

stage_models() {
	local model dtype
	export -f verify_model
	for dtype in f32 bf16; do
		for model in models/*/; do
			echo "--model ${model%/} --dtype $dtype"
		done
		for model in int8/*.safetensors int4/*.safetensors; do
			echo "--model models/$(basename "$model" .safetensors) --dtype $dtype --weights ${model%/*} --reference $model"
		done
	done | xargs -L 1 -P "$jobs" bash -c 'verify_model "$@"' verify_model
}

# verify_model --model FOLDER --dtype TYPE [FLAG...]
verify_model() {
	local output status name="${2##*/}, $4"
	[[ ! $* =~ --weights\ (int[48]) ]] || name+=", ${BASH_REMATCH[1]}"
	output=$("$lmx" verify "$@" --device "$device" 2>&1)
	status=$?
	if [[ $device == null && $output =~ kernel\ launches:\ [1-9][0-9]* ]]; then
		echo "$name: ran unchecked; ${BASH_REMATCH[0]}"
	elif ((status == 0)) && [[ $output =~ (one\ pass.*)?kernel\ launches:\ [1-9][0-9]* ]]; then
		echo "$name: passed; ${BASH_REMATCH[0]//$'\n'/; }"
	else
		printf 'FAILED %s:\n%s\n' "$name" "$output"
		return 1
	fi
}

# In f32 the device must agree with the CPU. In bf16, where samples may part from the CPU's, it must repeat itself exactly.
stage_experiment() {
	local table step run status=0
	apply cpu cpu f32 && apply f32 "$device" f32 && apply bf16 "$device" bf16 && apply again "$device" bf16 || return 1
	for table in $(cd "$scratch/cpu" && find . -name '*.parquet' | sort); do
		step=$(basename "$table" .parquet)
		[[ $step != *@* ]] || step="${step%@*}[\"${step#*@}\"]" # the file of one instance of a for_each
		for run in cpu f32; do
			"$lmx" show "$scratch/$run" "$step" --format jsonl >"$scratch/$run.jsonl" || status=1
		done
		[[ $device != null ]] || continue
		printf '%s: ' "$step"
		./gpucheck agree "$scratch/cpu.jsonl" "$scratch/f32.jsonl" || status=1
		cmp "$scratch/bf16/$table" "$scratch/again/$table" || status=1
	done
	[[ -n ${step-} ]] || { echo 'the experiment wrote no table'; return 1; }
	[[ $device == null ]] || ./gpucheck agree "$scratch/cpu/outputs.json" "$scratch/f32/outputs.json" || status=1
	return $status
}

# apply NAME DEVICE DTYPE has a cache of its own, so that nothing is taken from another run.
apply() {
	local size=(--var limit=40)
	[[ $device != sim ]] || size=(--var limit=12 --var shots=1 --var samples=3 --var max_tokens=3 --var instruction= --var 'template=%.8s')
	"$lmx" apply experiments/sep.hcl --var model=models/llama --var judge=models/deberta-v3 "${size[@]}" \
		--device "$2" --dtype "$3" --out "$scratch/$1" --cache "$scratch/$1.cache"
}

# One type at a time, so that a small card has room.
stage_large() { jobs=1 for_each_dtype ./gpucheck large -device "$device" -shape "$shape"; }

stage_memcheck() { sanitize memcheck; }
stage_racecheck() { sanitize racecheck; }

sanitize() {
	local sanitizer=(compute-sanitizer --tool "$1" --error-exitcode 1 --print-limit 20)
	case $device in
	sim) skip 'compute-sanitizer needs a real GPU' ;;
	null) sanitizer=() ;;
	*) command -v compute-sanitizer >/dev/null || skip 'compute-sanitizer is not installed' ;;
	esac
	for_each_dtype "${sanitizer[@]}" ./gpucheck kernels -device "$device" -classes tiny,normal -runs 1 | tee "$scratch/log"
	local status=$?
	! grep -q 'Device not supported' "$scratch/log" || skip 'compute-sanitizer does not support this device'
	return $status
}

# The first stage that needs the large model writes it.
need_weights() {
	[[ -e $work/llama/complete ]] ||
		{ rm -rf "$work/llama" && ./gpucheck weights -shape "$shape" "$work/llama" && touch "$work/llama/complete"; }
}

stage_logits() {
	local dtype reference=$scratch/reference.safetensors status=0
	need_pytorch && need_weights && "$python" make_large_reference.py --device "$torch_device" "$work/llama" "$reference" || return 1
	for dtype in bf16 f32; do
		if [[ $dtype == f32 ]] && card_is_small; then
			echo 'f32 was not tried: its weights need a card of 40 GB'
		else
			verify_model --model "$work/llama" --dtype $dtype --reference "$reference" || status=1
		fi
	done
	return $status
}

stage_bench() {
	need_weights &&
		"$lmx" bench --model "$work/llama" --device "$device" --rounds "$rounds" --json &&
		"$lmx" bench --model "$work/llama" --device "$device" --rounds "$rounds" --json --weights int8 --only prefill,decode,batch
}

stage_pytorch() {
	need_peer && ./gpucheck matmul -device "$device" -shape "$shape" >"$scratch/products" || return 1
	[[ $device == null ]] || "$python" time_matmul.py --device "$device" <"$scratch/products" || return 1
	time_peer
}

# PyTorch takes minutes to compile each workload, so each is a stage.
stage_compiled-decode() { need_peer && time_peer --compiled --only decode; }
stage_compiled-batch() { need_peer && time_peer --compiled --only batch; }
stage_compiled-prefill() { need_peer && time_peer --compiled --only prefill; }

# need_peer sets $model. PyTorch has no null driver, so beside ours it runs as many layers, too thin to take any arithmetic.
need_peer() {
	need_pytorch
	! card_is_small || skip 'lmx and PyTorch each hold the weights, which needs a card of 40 GB'
	if [[ $device == null ]]; then
		model=$scratch/thin && ./gpucheck weights -shape thin "$model"
	else
		model=$work/llama && need_weights
	fi
}

time_peer() { "$python" time_peers.py --lmx "$lmx" --model "$model" --device "$device" --dtype bfloat16 --rounds "$((rounds > 1 ? 2 : 1))" "$@"; }

need_pytorch() {
	"$python" -c 'import sys; from importlib.util import find_spec; sys.exit(not (find_spec("torch") and find_spec("transformers")))' ||
		skip "$python is missing, or lacks torch or transformers"
	[[ $device != cuda* ]] || "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' || skip 'this PyTorch cannot use a GPU'
}

card_is_small() {
	[[ $device == cuda* ]] || return 1
	local mib number=${device//[^0-9]/}
	mib=$(nvidia-smi --id="${number:-0}" --query-gpu=memory.total --format=csv,noheader,nounits)
	[[ $mib =~ ^[0-9]+$ ]] && ((mib < 38000))
}

skip() {
	echo "$1"
	exit "$skipped"
}

# for_each_dtype COMMAND... runs $jobs at once, and fails if any does.
for_each_dtype() { printf '%s\n' bf16 f16 f32 | xargs -n 1 -P "$jobs" "$@" -dtype 2>&1; }
