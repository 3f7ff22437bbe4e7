# The shares are of the time of a VM's vCPUs. kvmprof explain --domain NAME says more of each.
groups:
  - name: kvmprof
    rules:
      - record: vm_state:kvmprof_vcpu_seconds:share5m
        expr: >
          rate(kvmprof_vcpu_seconds_total[5m])
          / ignoring (state) group_left sum without (state) (rate(kvmprof_vcpu_seconds_total[5m]))

      - alert: VmWaitsForHostCpus
        expr: vm_state:kvmprof_vcpu_seconds:share5m{state="waiting"} > 0.1
        for: 10m
        annotations:
          summary: '{{ $labels.vm }} waits {{ $value | humanizePercentage }} of its time for a host CPU'

      - alert: VmIsThrottled
        expr: vm_state:kvmprof_vcpu_seconds:share5m{state="throttled"} > 0.1
        for: 10m
        annotations:
          summary: '{{ $labels.vm }} is out of CPU quota {{ $value | humanizePercentage }} of its time'

      - alert: VmIsPaging
        expr: vm_state:kvmprof_vcpu_seconds:share5m{state="paging"} > 0.05
        for: 10m
        annotations:
          summary: '{{ $labels.vm }} waits {{ $value | humanizePercentage }} of its time for its RAM'

      - alert: VmExitStorm
        expr: sum without (state) (vm_state:kvmprof_vcpu_seconds:share5m{state=~"kvm|hypervisor"}) > 0.3
        for: 10m
        annotations:
          summary: '{{ $labels.vm }} spends {{ $value | humanizePercentage }} of its time in exits'

      - alert: VmDiskIsSlow
        expr: rate(kvmprof_disk_seconds_total[5m]) / rate(kvmprof_disk_requests_total[5m]) > 0.1
        for: 10m
        annotations:
          summary: 'A {{ $labels.operation }} of {{ $labels.vm }}''s {{ $labels.disk }} takes {{ $value | humanizeDuration }}'

      - alert: KvmprofLosesRecords
        expr: rate(kvmprof_lost_records_total[5m]) > 0
        for: 10m
        annotations:
          summary: 'kvmprof on {{ $labels.instance }} cannot keep up, so its figures are too low'
