if ! has nvidia-smi; then
  step "installing NVIDIA's driver"
  # The newest GPUs work only with the open modules, and those before Turing only with the
  # proprietary ones. Turing's PCI device ids start at 0x1E00, and class 03 is that of GPUs.
  modules=-open
  if grep -qsE '^pci:v000010DEd0000(0|1[0-9A-D]).*bc03' /sys/bus/pci/devices/*/modalias; then modules=; fi
  packages "linux-headers-$(uname -r)" "nvidia-headless-580-server$modules" nvidia-utils-580-server
  modprobe -r nouveau || true
  modprobe nvidia
fi
if ! has nvidia-ctk; then
  step "installing NVIDIA's container toolkit"
  nvidia=nvidia.github.io/libnvidia-container
  download $nvidia/gpgkey nvidia.asc
  install -Dm644 "$work/nvidia.asc" /etc/apt/keyrings/nvidia.asc
  echo "deb [signed-by=/etc/apt/keyrings/nvidia.asc] ${DOWNLOAD_MIRROR:-https:/}/$nvidia/stable/deb/$arch /" \
    >/etc/apt/sources.list.d/nvidia.list
  packages {nvidia-container-toolkit{,-base},libnvidia-container{1,-tools}}=1.17.8-1
fi
