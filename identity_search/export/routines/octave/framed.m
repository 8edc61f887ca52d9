function x = framed(x, starts, counts)
    % On each leading axis, counts entries from starts on, counted from 0, with zeros beyond both ends.
    for axis = 1:numel(starts)
        places = starts(axis) + (1:counts(axis));
        places(places < 1 | places > size(x, axis)) = size(x, axis) + 1;
        x = along(cat(axis, x, zeros(size(along(x, axis, 1)), class(x))), axis, places);
    end
end
