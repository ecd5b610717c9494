import {
  CheckCircledIcon,
  CircleBackslashIcon,
  ClockIcon,
  CrossCircledIcon,
  ExclamationTriangleIcon,
  MoonIcon,
  PlayIcon,
  ResetIcon,
  StopIcon,
} from '@radix-ui/react-icons'
import { Badge, type BadgeProps } from '@radix-ui/themes'
import type { ComponentType, ReactNode } from 'react'
import { formatStatus } from '../../shared/operator/format.ts'
import type { Status, WebhookStatus } from '../../shared/model/views.ts'

export type DisplayStatus = Status | WebhookStatus | 'rolledBack'

/** Each status has an icon as well as a colour, so that colour is never the only indicator. */
export const statusStyles: Record<DisplayStatus, { color: NonNullable<BadgeProps['color']>; Icon: ComponentType }> = {
  queued: { color: 'gray', Icon: ClockIcon },
  running: { color: 'blue', Icon: PlayIcon },
  sleeping: { color: 'violet', Icon: MoonIcon },
  stuck: { color: 'amber', Icon: ExclamationTriangleIcon },
  success: { color: 'green', Icon: CheckCircledIcon },
  failed: { color: 'red', Icon: CrossCircledIcon },
  aborted: { color: 'orange', Icon: StopIcon },
  cancelled: { color: 'gray', Icon: CircleBackslashIcon },
  rolledBack: { color: 'gray', Icon: ResetIcon },
  pending: { color: 'blue', Icon: ClockIcon },
  delivered: { color: 'green', Icon: CheckCircledIcon },
}

export function StatusBadge({ status, size }: { status: DisplayStatus; size?: '2' }): ReactNode {
  const { color, Icon } = statusStyles[status]
  return (
    <Badge color={color} size={size ?? '1'} radius="full">
      <Icon />
      {formatStatus(status)}
    </Badge>
  )
}
