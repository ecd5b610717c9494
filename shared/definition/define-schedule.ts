import { parseCron } from '../model/cron.ts'
import type { Duration } from '../model/duration.ts'
import { encodeValue } from '../model/json.ts'
import { checkOwner } from '../model/names.ts'
import type { Schedule } from './app.ts'
import type { PipelineDefinition } from './define-pipeline.ts'
import { isDefinition, nameRules, Options } from './options.ts'
import { ranges } from './ranges.ts'

type ScheduleData<Input> = Input | ((context: { scheduledTime: number }) => Input | Promise<Input>)

export type ScheduleOptions<Input = unknown> = {
  /** Part of each start's externalId, so it stays the same from one deploy to the next. */
  name: string
  /** Five fields (minute, hour, day of month, month, day of week), or a name such as `@daily`. */
  cron: string
  /** An IANA name, such as `Europe/Berlin` or `UTC`. */
  timeZone: string
  pipeline: PipelineDefinition<string, Input> | string
  owner: string
  /** If the previous transaction is unfinished: wait for it (the default), skip this time, or run beside it. */
  overlap?: 'queue' | 'skip' | 'allow' | undefined
  /** A time that was missed starts late if it is no older than this, and is otherwise skipped: one day by default. */
  catchUpWindow?: Duration | undefined
} & ({} extends Input ? { data?: ScheduleData<NoInfer<Input>> } : { data: ScheduleData<NoInfer<Input>> })

export interface ScheduleDefinition extends Schedule {
  readonly kind: 'schedule'
}

const allowedKeys = ['name', 'cron', 'timeZone', 'pipeline', 'owner', 'data', 'overlap', 'catchUpWindow']

function readDataFunction(options: Options): Schedule['getData'] {
  const data = options.get('data') ?? {}
  if (typeof data === 'function') return options.readCallback('data')
  options.runCheck(() => encodeValue(data, 'data'))
  return () => data
}

export function defineSchedule<Input = unknown>(definition: ScheduleOptions<Input>): ScheduleDefinition {
  const options = Options.createNamed('Schedule', definition, 'name', allowedKeys)
  const cron = options.readName('cron', nameRules.cron)
  const timeZone = options.readName('timeZone', nameRules.timeZone)
  const findNextTime = options.runCheck(() => parseCron(cron, timeZone))
  if (findNextTime(Date.now()) === undefined) options.throwExpected('cron', 'an expression that matches a future time')
  const pipeline = options.get('pipeline')
  return {
    kind: 'schedule',
    name: options.readName('name', nameRules.pipeline),
    cron,
    timeZone,
    findNextTime,
    pipeline: isDefinition<PipelineDefinition>(pipeline, 'pipeline')
      ? pipeline.name
      : options.readName('pipeline', nameRules.pipeline),
    owner: options.runCheck(() => checkOwner(options.get('owner'), 'owner')),
    getData: readDataFunction(options),
    overlap: options.readChoice('overlap', ['queue', 'skip', 'allow'], 'queue'),
    catchUpWindowMs: options.readDuration('catchUpWindow', ranges.sleep) ?? 86_400_000,
  }
}
