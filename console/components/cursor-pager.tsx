import { ChevronLeftIcon, ChevronRightIcon } from '@radix-ui/react-icons'
import { Button, Flex, Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'

interface CursorPagerProps {
  /** The cursors that led to the current page, in order. Empty on the first page. */
  cursors: string[]
  nextCursor: string | null | undefined
  onChange: (cursors: string[]) => void
}

/** The controls of a list with cursor pagination. Renders nothing if the list has a single page. */
export function CursorPager({ cursors, nextCursor, onChange }: CursorPagerProps): ReactNode {
  if (!nextCursor && cursors.length === 0) return null
  return (
    <Flex className="pager">
      <Text color="gray">Page {cursors.length + 1}</Text>
      <Button size="1" variant="soft" disabled={cursors.length === 0} onClick={() => onChange(cursors.slice(0, -1))}>
        <ChevronLeftIcon /> Newer
      </Button>
      <Button size="1" variant="soft" disabled={!nextCursor} onClick={() => onChange([...cursors, nextCursor!])}>
        Older <ChevronRightIcon />
      </Button>
    </Flex>
  )
}
