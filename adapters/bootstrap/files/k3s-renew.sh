# k3s renews certificates that have under 120 days left, but only as it starts. Each machine looks
# once a week, at a time of its own, so that a cluster's servers do not restart together.
step "setting up the renewal of certificates"
certificate=server/tls/serving-kube-apiserver.crt
if [ "$unit" = k3s-agent ]; then certificate=agent/client-kubelet.crt; fi
cat >/etc/systemd/system/k3s-renew.service <<END
[Service]
Type=oneshot
ExecStart=/bin/sh -c 'openssl x509 -noout -checkend $((118 * 86400)) -in /var/lib/rancher/k3s/$certificate || systemctl try-restart $unit'
END
cat >/etc/systemd/system/k3s-renew.timer <<END
[Timer]
OnCalendar=weekly
RandomizedDelaySec=6d
FixedRandomDelay=true
[Install]
WantedBy=timers.target
END
systemctl daemon-reload
systemctl enable --now k3s-renew.timer
