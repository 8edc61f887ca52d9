function y = transformed(x, total, axis)
    % fft(x, total, axis), which Octave refuses on an axis of length 1.
    if size(x, axis) == 1
        y = along(x, axis, ones(1, total));
    else
        y = fft(x, total, axis);
    end
end
